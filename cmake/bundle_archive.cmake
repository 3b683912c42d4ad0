# CPack runs this before it packs, so that the archive works wherever it is unpacked.
find_program(python python3 REQUIRED)
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(bundle ${python} ${CMAKE_CURRENT_LIST_DIR}/../tools/bundle.py)

# A plugin shares the command's libraries, so those keep their symbols.
if(EXISTS ${root}/bin/onnxmend)
  execute_process(COMMAND ${bundle} ${root}/bin/onnxmend ${root}/lib/onnxmend
    COMMAND_ERROR_IS_FATAL ANY)
endif()
file(GLOB_RECURSE c_library ${root}/libonnxmend_c.so.1)
if(c_library)
  execute_process(COMMAND ${bundle} --isolate ${c_library} ${root}/lib/onnxmend_c
    COMMAND_ERROR_IS_FATAL ANY)
endif()
