# Finds what the library links, unless the host project has it already. It is installed with the
# package, and sets onnxmend_public_libraries and onnxmend_private_libraries.

include(CMakeFindDependencyMacro)
macro(onnxmend_find target package)
  if(TARGET ${target})
  elseif(CMAKE_FIND_PACKAGE_NAME STREQUAL "onnxmend")
    find_dependency(${package})
  else()
    find_package(${package} REQUIRED)
  endif()
endmacro()

onnxmend_find(absl::statusor absl)
onnxmend_find(fmt::fmt fmt)
set(onnxmend_public_libraries absl::status absl::statusor fmt::fmt)
if(onnxmend_needs_only_public_libraries)
  return()
endif()

# Protobuf's own package knows what it must be linked with; older versions don't have one.
if(NOT TARGET protobuf::libprotobuf)
  find_package(Protobuf CONFIG QUIET)
endif()
onnxmend_find(protobuf::libprotobuf Protobuf)

# ONNX's targets have a namespace only in newer packages, and none in its source tree.
if(NOT TARGET onnx)
  onnxmend_find(ONNX::onnx ONNX)
endif()
if(TARGET ONNX::onnx)
  set(onnxmend_private_libraries ONNX::onnx ONNX::onnx_proto)
else()
  set(onnxmend_private_libraries onnx onnx_proto)
endif()
onnxmend_find(Threads::Threads Threads)
# libzip's own CMake package insists on its command-line tools, which Debian ships apart.
if(NOT TARGET libzip::zip)
  find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
  find_library(LIBZIP_LIBRARY zip REQUIRED)
  add_library(libzip::zip UNKNOWN IMPORTED)
  set_target_properties(libzip::zip PROPERTIES
    IMPORTED_LOCATION ${LIBZIP_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LIBZIP_INCLUDE_DIR})
endif()
list(APPEND onnxmend_private_libraries Threads::Threads libzip::zip
  protobuf::libprotobuf absl::flat_hash_map absl::flat_hash_set absl::strings ${CMAKE_DL_LIBS})
