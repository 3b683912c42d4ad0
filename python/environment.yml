# What `pip install` builds with; see fetch_dependencies.cmake.
name: onnxmend-wheel
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - sysroot_linux-64=2.28
  - binutils
  - patchelf
  - libonnx=1.22
  - libprotobuf
  - libabseil
  - fmt
  - cli11
  - nlohmann_json
  - libzip
  - onnxruntime-cpp=1.24.2=*cpu
