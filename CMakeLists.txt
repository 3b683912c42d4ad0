cmake_minimum_required(VERSION 3.25)
project(onnxmend VERSION 0.1.0 DESCRIPTION "Repairs ONNX models" LANGUAGES CXX)

option(ONNXMEND_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(ONNXMEND_WITH_ONNXRUNTIME "Verify with ONNX Runtime, if its header is found" ON)
option(ONNXMEND_BUILD_FUZZER "Build the libFuzzer target; needs Clang" OFF)
option(ONNXMEND_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Protobuf's own package knows what it must be linked with; older versions don't have one.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(ONNX REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# GCC takes every reference that comes through a temporary handle for a dangling one.
function(onnxmend_warnings target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wno-missing-field-initializers
      $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference> $<$<BOOL:${ONNXMEND_WERROR}>:-Werror>)
  endif()
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.cc passes/*.cc)
add_library(onnxmend ${sources})
add_library(onnxmend::onnxmend ALIAS onnxmend)
onnxmend_warnings(onnxmend)
target_compile_features(onnxmend PUBLIC cxx_std_20)
# Any number in a file may be near the limits of its type, so overflow must be defined.
target_compile_options(onnxmend PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-fwrapv>)
target_precompile_headers(onnxmend PRIVATE lib/precompiled.h)
target_include_directories(onnxmend
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(onnxmend
  PUBLIC absl::status absl::statusor fmt::fmt
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::strings
          nlohmann_json::nlohmann_json protobuf::libprotobuf)
if(TARGET ONNX::onnx)
  target_link_libraries(onnxmend PRIVATE ONNX::onnx ONNX::onnx_proto)
else()
  target_link_libraries(onnxmend PRIVATE onnx onnx_proto)
endif()
if(ONNX_VERSION VERSION_LESS 1.14)
  target_compile_definitions(onnxmend PRIVATE ONNXMEND_OLD_LIBONNX)
endif()
set_source_files_properties(lib/pipeline/mend.cc PROPERTIES
  COMPILE_DEFINITIONS ONNXMEND_VERSION="${PROJECT_VERSION}")

# Verifying loads ONNX Runtime when it is asked for, so only the header is needed here.
if(ONNXMEND_WITH_ONNXRUNTIME)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()
if(ONNXMEND_WITH_ONNXRUNTIME AND ONNXRUNTIME_INCLUDE_DIR)
  set_source_files_properties(lib/verify/onnxruntime.cc PROPERTIES
    COMPILE_DEFINITIONS ONNXMEND_HAS_ONNXRUNTIME
    COMPILE_OPTIONS "-isystem${ONNXRUNTIME_INCLUDE_DIR}")
  target_link_libraries(onnxmend PRIVATE ${CMAKE_DL_LIBS})
else()
  message(STATUS "Without ONNX Runtime's header: `onnxmend verify` will not work")
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(onnxmend_cli ${cli_sources})
onnxmend_warnings(onnxmend_cli)
set_target_properties(onnxmend_cli PROPERTIES OUTPUT_NAME onnxmend)
target_include_directories(onnxmend_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(onnxmend_cli PRIVATE onnxmend::onnxmend CLI11::CLI11)

if(ONNXMEND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(ONNXMEND_BUILD_FUZZER)
  add_subdirectory(fuzz)
endif()
