# Compiles text files into the library. `function` becomes a C++ function in the namespace onnxmend
# that returns each file's name without its extension, and its text.
function(onnxmend_embed target function)
  set(entries "")
  foreach(file ${ARGN})
    cmake_path(GET file STEM LAST_ONLY name)
    file(READ ${file} text)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(source ${PROJECT_BINARY_DIR}/embedded/${function}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <map>
#include <string_view>

namespace onnxmend {
std::map<std::string_view, std::string_view> @function@() {
  return {
@entries@  };
}
}  // namespace onnxmend
]])
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()
