# onnxmend_layer(NAME FOLDER [ABOVE LAYER...]) compiles a folder as the target onnxmend_NAME_layer.
# Its include path holds links to its own folder and to those below it, and not the project's root,
# so an include from any other layer fails to compile.
function(onnxmend_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" "" ABOVE)
  set(target onnxmend_${name}_layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  add_library(${target} OBJECT ${sources})
  onnxmend_compile_options(${target})

  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
  list(TRANSFORM layer_ABOVE REPLACE "(.+)" "onnxmend_\\1_layer")
  target_link_libraries(${target}
    PUBLIC ${layer_ABOVE}
    PRIVATE onnxmend_plugin ${onnxmend_private_libraries} nlohmann_json::nlohmann_json)

  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # Any number in a file may be near the limits of its type, so overflow must be defined.
  target_compile_options(${target} PRIVATE -fwrapv -fno-semantic-interposition)
  if(onnxmend_layers)
    list(GET onnxmend_layers 0 lowest)
    target_precompile_headers(${target} REUSE_FROM ${lowest})
  else()
    target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib/precompiled.h)
  endif()

  # Compiling each folder as one file takes less than half the time. So its files share their names,
  # also those in unnamed namespaces. -DCMAKE_UNITY_BUILD=OFF makes rebuilds after an edit quicker.
  if(NOT DEFINED CMAKE_UNITY_BUILD OR CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  endif()
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH group)
    cmake_path(GET group FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()

  set(onnxmend_layers ${onnxmend_layers} ${target} PARENT_SCOPE)
  # CMake counts GCC's precompiled header among the objects.
  set(objects "$<FILTER:$<TARGET_OBJECTS:${target}>,EXCLUDE,[.]gch$>")
  set(onnxmend_object_files ${onnxmend_object_files} ${objects} PARENT_SCOPE)
endfunction()
