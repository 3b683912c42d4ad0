# The library is compiled once, layer by layer. Our own programs link onnxmend_objects, and see inside;
# users link the targets onnxmend::onnxmend, ::c, ::plugin and ::testing.

function(onnxmend_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  # GCC takes every reference that comes through a temporary handle for a dangling one, and the idle
  # alternatives of a variant for uninitialized.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference;-Wno-maybe-uninitialized>"
    $<$<BOOL:${ONNXMEND_WERROR}>:-Werror>)
endfunction()

function(onnxmend_export_only target map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/${map})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/${map})
endfunction()

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/onnxmend/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
set(headers_digest "")
foreach(header ${public_headers})
  file(SHA256 ${header} digest)
  string(SHA256 headers_digest "${headers_digest}${digest}")
endforeach()
string(SUBSTRING ${headers_digest} 0 12 headers_digest)
configure_file(include/onnxmend/version.h.in include/onnxmend/version.h @ONLY)

# A plugin takes the library's code from the program that loads it.
add_library(onnxmend_plugin INTERFACE)
target_compile_features(onnxmend_plugin INTERFACE cxx_std_20)
target_include_directories(onnxmend_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(onnxmend_plugin INTERFACE ${onnxmend_public_libraries})

onnxmend_find(nlohmann_json::nlohmann_json nlohmann_json)
include(cmake/layers.cmake)
onnxmend_layer(os        lib/os)
onnxmend_layer(ir        lib/ir        ABOVE os)
onnxmend_layer(io        lib/io        ABOVE ir)
onnxmend_layer(report    lib/report    ABOVE ir)
onnxmend_layer(ops       lib/ops       ABOVE io)
onnxmend_layer(eval      lib/eval      ABOVE ops)
onnxmend_layer(shapes    lib/shapes    ABOVE eval)
onnxmend_layer(profiles  lib/profiles  ABOVE shapes)
onnxmend_layer(targets   lib/targets   ABOVE profiles)
onnxmend_layer(rewrite   lib/rewrite   ABOVE targets report)
onnxmend_layer(opsets    lib/opsets    ABOVE rewrite)
# The built-in passes see what a plugin sees.
onnxmend_layer(passes    passes)
onnxmend_layer(edit      lib/edit      ABOVE rewrite)
onnxmend_layer(pipeline  lib/pipeline  ABOVE opsets passes edit)
onnxmend_layer(verify    lib/verify    ABOVE pipeline)
onnxmend_layer(reduce    lib/reduce    ABOVE verify)
onnxmend_layer(embed     lib/embed     ABOVE reduce)

file(GLOB signatures CONFIGURE_DEPENDS lib/ops/signatures/*.txt)
onnxmend_embed(onnxmend_ops_layer SignatureFiles ${signatures})
file(GLOB profiles CONFIGURE_DEPENDS lib/profiles/data/*.profile)
onnxmend_embed(onnxmend_profiles_layer ProfileFiles ${profiles})
file(GLOB adapters CONFIGURE_DEPENDS python/onnxmend/adapters/[a-z]*.py python/onnxmend/adapters/_serve.py)
onnxmend_embed(onnxmend_verify_layer AdapterFiles ${adapters})

add_library(onnxmend_objects INTERFACE)
target_include_directories(onnxmend_objects INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(onnxmend_objects INTERFACE ${onnxmend_object_files}
  onnxmend_plugin ${onnxmend_private_libraries} nlohmann_json::nlohmann_json)

# Verifying loads ONNX Runtime when it is asked for, so only the header is needed here.
if(ONNXMEND_WITH_ONNXRUNTIME)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()
if(ONNXMEND_WITH_ONNXRUNTIME AND ONNXRUNTIME_INCLUDE_DIR)
  set_source_files_properties(lib/verify/onnxruntime.cc PROPERTIES
    COMPILE_DEFINITIONS ONNXMEND_HAS_ONNXRUNTIME
    COMPILE_OPTIONS "-isystem${ONNXRUNTIME_INCLUDE_DIR}")
else()
  message(STATUS "Without ONNX Runtime's header: `onnxmend verify` will not work")
endif()

add_library(onnxmend ${onnxmend_object_files})
add_library(onnxmend::onnxmend ALIAS onnxmend)
target_link_libraries(onnxmend PUBLIC onnxmend_plugin PRIVATE ${onnxmend_private_libraries})
if(BUILD_SHARED_LIBS)
  onnxmend_export_only(onnxmend cmake/cxx_api.map)
  # The promise is to source code: the binary interface follows the headers.
  set_target_properties(onnxmend PROPERTIES SOVERSION ${PROJECT_VERSION}.${headers_digest})
endif()

# It is all in a header, so that it works with the host's Catch2.
add_library(onnxmend_testing INTERFACE)
target_link_libraries(onnxmend_testing INTERFACE onnxmend)
set(extra_libraries plugin testing)

if(ONNXMEND_BUILD_C_LIBRARY)
  add_library(onnxmend_c SHARED ${onnxmend_object_files})
  target_link_libraries(onnxmend_c PRIVATE ${onnxmend_public_libraries} ${onnxmend_private_libraries})
  target_include_directories(onnxmend_c INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  onnxmend_export_only(onnxmend_c cmake/c_api.map)
  set_target_properties(onnxmend_c PROPERTIES SOVERSION 1)
  list(APPEND extra_libraries c)
endif()

foreach(name ${extra_libraries})
  add_library(onnxmend::${name} ALIAS onnxmend_${name})
  set_target_properties(onnxmend_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
