foreach(example custom_pass repair_file)
  add_executable(${example} ${example}.cc)
  onnxmend_compile_options(${example})
  target_link_libraries(${example} PRIVATE onnxmend::onnxmend)
endforeach()

add_test(NAME example.custom_pass COMMAND custom_pass)
set_tests_properties(example.custom_pass PROPERTIES PASS_REGULAR_EXPRESSION "y = Mul\\(x, x\\)")

add_test(NAME example.repair_file
  COMMAND repair_file ${CMAKE_CURRENT_SOURCE_DIR}/models/faster_rcnn.onnx faster_rcnn.mended.onnx)
