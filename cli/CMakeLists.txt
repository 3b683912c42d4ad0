# All but main(), which the Python package has its own of.
file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cc$")
add_library(onnxmend_cli_objects OBJECT ${cli_sources})
onnxmend_compile_options(onnxmend_cli_objects)
set_target_properties(onnxmend_cli_objects PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
onnxmend_find(CLI11::CLI11 CLI11)
target_link_libraries(onnxmend_cli_objects PRIVATE onnxmend_objects CLI11::CLI11)
if(NOT ONNXMEND_BUILD_COMMAND)
  return()
endif()

add_executable(onnxmend_cli main.cc)
onnxmend_compile_options(onnxmend_cli)
target_link_libraries(onnxmend_cli PRIVATE onnxmend_cli_objects onnxmend_objects)
# Plugins find the public API among its symbols.
set_target_properties(onnxmend_cli PROPERTIES
  OUTPUT_NAME onnxmend RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ENABLE_EXPORTS ON)

if(ONNXMEND_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET onnxmend_cli POST_BUILD
    COMMAND onnxmend_cli completion bash > completion.bash
    COMMAND onnxmend_cli completion fish > completion.fish)
endif()
