# Everything that builds, tests and lints onnxmend. `./dev` installs it.
name: onnxmend
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - cmake
  - ninja
  - ccache
  - libonnx=1.22
  - libprotobuf
  - libabseil
  - fmt
  - cli11
  - nlohmann_json
  - libzip
  - catch2
  - onnxruntime-cpp=1.24.2=*cpu
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - python=3.11
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - nanobind
  - patchelf
  - binutils
  - pytest
  - ruff
  - mypy
