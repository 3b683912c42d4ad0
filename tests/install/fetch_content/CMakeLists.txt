cmake_minimum_required(VERSION 3.25)
project(toolchain CXX)
enable_testing()

# The host's own, which onnxmend must use.
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

include(FetchContent)
FetchContent_Declare(onnxmend GIT_REPOSITORY ${ONNXMEND_REPOSITORY} GIT_TAG ${ONNXMEND_COMMIT})
FetchContent_MakeAvailable(onnxmend)
add_executable(repair_file repair_file.cc)
target_link_libraries(repair_file PRIVATE onnxmend::onnxmend)
