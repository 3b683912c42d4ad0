# PyTorch, for `./dev conformance` to record its operator samples with.
name: onnxmend-torch
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - numpy
  - expecttest
  - hypothesis
