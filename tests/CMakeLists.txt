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
add_dependencies(onnxmend_tests onnxmend_cli acme custom_pass)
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
