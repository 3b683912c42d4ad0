cmake_minimum_required(VERSION 3.25)
project(toolchain CXX)

find_package(onnxmend REQUIRED)
add_executable(repair_file repair_file.cc)
target_link_libraries(repair_file PRIVATE onnxmend::onnxmend)

add_library(acme MODULE plugin.cc)
target_link_libraries(acme PRIVATE onnxmend::plugin)
