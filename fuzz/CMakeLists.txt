# The sanitizers' runtime answers the coverage hooks, so these objects serve the tests as well.
foreach(layer ${onnxmend_layers})
  target_compile_options(${layer} PRIVATE
    -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/uncovered.txt)
endforeach()
target_sources(onnxmend_os_layer PRIVATE sanitizer_options.cc)
# No code refers to those, so a link with the archive would leave them out.
target_sources(onnxmend INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sanitizer_options.cc>)

add_executable(onnxmend_fuzzer fuzzer.cc mutator.cc)
onnxmend_compile_options(onnxmend_fuzzer)
target_link_libraries(onnxmend_fuzzer PRIVATE onnxmend_objects)
target_link_options(onnxmend_fuzzer PRIVATE -fsanitize=fuzzer)
