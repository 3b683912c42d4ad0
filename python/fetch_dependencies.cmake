# Under pip, this runs before project(). It installs a compiler and the C++ libraries from conda-forge
# into the build folder, so that the machine needs neither.
option(ONNXMEND_FETCH_DEPENDENCIES "Build with conda-forge's packages, not the machine's" ON)
if(NOT ONNXMEND_FETCH_DEPENDENCIES)
  return()
endif()

set(prefix ${CMAKE_BINARY_DIR}/conda)
set(description ${CMAKE_CURRENT_LIST_DIR}/environment.yml)
file(SHA256 ${description} digest)
if(NOT EXISTS ${prefix}/${digest})
  message(STATUS "Installing ${description} from conda-forge")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/../tools/create_env.py ${description} ${prefix})
  file(TOUCH ${prefix}/${digest})
endif()

file(GLOB CMAKE_CXX_COMPILER ${prefix}/bin/*-conda-linux-gnu-g++)
list(PREPEND CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_PROGRAM_PATH ${prefix}/bin)
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-Wl,-rpath,${prefix}/lib -Wl,--as-needed")
