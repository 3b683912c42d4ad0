find_package(Catch2 3 REQUIRED)
find_package(Threads REQUIRED)
include(Catch)

find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
add_executable(onnxmend_tests ${test_sources})
onnxmend_compile_options(onnxmend_tests)
# The tests take far longer to optimize than to run.
target_compile_options(onnxmend_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
target_precompile_headers(onnxmend_tests PRIVATE
  ../lib/precompiled.h <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>
  <catch2/matchers/catch_matchers_string.hpp>)
target_link_libraries(onnxmend_tests PRIVATE
  onnxmend_objects Catch2::Catch2WithMain Threads::Threads)
set_source_files_properties(support/oracle.cc PROPERTIES COMPILE_DEFINITIONS
  "ONNXRUNTIME_LIBRARY=\"${ONNXRUNTIME_LIBRARY}\"")
set_source_files_properties(support/files.cc PROPERTIES COMPILE_DEFINITIONS
  "ONNXMEND_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";ONNXMEND_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
add_dependencies(onnxmend_tests onnxmend_cli acme board custom_pass)
catch_discover_tests(onnxmend_tests DISCOVERY_MODE PRE_TEST)

# Against the package as the wheel holds it.
if(ONNXMEND_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(site ${PROJECT_BINARY_DIR}/site)
  add_test(NAME python.install
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${site})
  set_tests_properties(python.install PROPERTIES FIXTURES_SETUP python)
  add_test(NAME python.package COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python.package PROPERTIES FIXTURES_REQUIRED python ENVIRONMENT PYTHONPATH=${site})
endif()

# An include from a layer that is not below must not compile.
add_library(onnxmend_trespasser OBJECT EXCLUDE_FROM_ALL support/trespasser.cpp)
target_link_libraries(onnxmend_trespasser PRIVATE onnxmend_passes_layer onnxmend_plugin)
set_target_properties(onnxmend_trespasser PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME layers.passes_cannot_see_lib
  COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target onnxmend_trespasser)
set_tests_properties(layers.passes_cannot_see_lib PROPERTIES
  PASS_REGULAR_EXPRESSION "lib/ir/words.h.*(No such file|not found)")
