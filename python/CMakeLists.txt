# `cmake --install BUILD --component python --prefix DIR` puts the package into DIR, as the wheel has it.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# A domain of its own keeps it from sharing nanobind's state with ONNX's module.
nanobind_add_module(_core NB_DOMAIN onnxmend NB_SUPPRESS_WARNINGS NOSTRIP module.cc runner.cc)
onnxmend_compile_options(_core)
target_link_libraries(_core PRIVATE onnxmend_cli_objects onnxmend_objects)
onnxmend_export_only(_core python/exports.map)

# Debian's pyconfig.h includes a file from here, where a compiler with its own sysroot does not look.
foreach(target _core nanobind-static-onnxmend nanobind-static)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE -idirafter/usr/include)
  endif()
endforeach()

set(only_on_request COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY onnxmend DESTINATION . ${only_on_request} PATTERN __pycache__ EXCLUDE)
file(GLOB nanobind_licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION onnxmend/_libs/licences/nanobind ${only_on_request})
install(CODE "
  set(package \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/onnxmend\")
  set(module \"\${package}/$<TARGET_FILE_NAME:_core>\")
  file(REMOVE \"\${module}\")
  file(COPY_FILE \"$<TARGET_FILE:_core>\" \"\${module}\")
  set(ENV{PATH} \"${CMAKE_PROGRAM_PATH}:\$ENV{PATH}\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\"
    \"${PROJECT_SOURCE_DIR}/tools/bundle.py\" --isolate \"\${module}\" \"\${package}/_libs\")
  " ${only_on_request})
