# The oldest PyTorch that onnxmend.torch supports. `./dev test-torch` installs it.
name: onnxmend-torch-1.13
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pytorch=1.13.1=cpu*
  - torchvision=0.14.1=cpu*
  - numpy<2
  - pillow<10
  - setuptools<70
  - pip
