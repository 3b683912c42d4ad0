# The sanitizers' runtime answers the coverage hooks, so these objects serve the tests as well.
target_compile_options(onnxmend PRIVATE
  -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
  -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/uncovered.txt)
target_sources(onnxmend INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sanitizer_options.cc>)

add_executable(onnxmend_fuzzer fuzzer.cc mutator.cc)
onnxmend_warnings(onnxmend_fuzzer)
target_include_directories(onnxmend_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(onnxmend_fuzzer PRIVATE
  onnxmend::onnxmend ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_link_options(onnxmend_fuzzer PRIVATE -fsanitize=fuzzer)
