# `cmake --install`, and CPack's archive, which holds the component "standalone".
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxmend)
set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/onnxmend)

install(TARGETS onnxmend onnxmend_plugin onnxmend_testing EXPORT onnxmendTargets)
install(EXPORT onnxmendTargets NAMESPACE onnxmend:: DESTINATION ${package_folder})
install(FILES ${public_headers} ${PROJECT_BINARY_DIR}/include/onnxmend/version.h
  DESTINATION ${header_folder})
configure_file(cmake/onnxmendConfig.cmake.in onnxmendConfig.cmake @ONLY)
write_basic_package_version_file(onnxmendConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/dependencies.cmake
  ${PROJECT_BINARY_DIR}/onnxmendConfig.cmake ${PROJECT_BINARY_DIR}/onnxmendConfigVersion.cmake
  DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT standalone)

if(ONNXMEND_BUILD_C_LIBRARY)
  install(TARGETS onnxmend_c EXPORT onnxmendCTargets COMPONENT standalone)
  install(FILES include/onnxmend/c_api.h DESTINATION ${header_folder} COMPONENT standalone)
  install(EXPORT onnxmendCTargets NAMESPACE onnxmend:: DESTINATION ${package_folder})
endif()

if(ONNXMEND_BUILD_COMMAND)
  install(TARGETS onnxmend_cli COMPONENT standalone)
  set(share ${CMAKE_INSTALL_DATADIR})
  install(FILES ${PROJECT_BINARY_DIR}/cli/completion.bash OPTIONAL COMPONENT standalone
    DESTINATION ${share}/bash-completion/completions RENAME onnxmend)
  install(FILES ${PROJECT_BINARY_DIR}/cli/completion.fish OPTIONAL COMPONENT standalone
    DESTINATION ${share}/fish/vendor_completions.d RENAME onnxmend.fish)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME onnxmend-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};onnxmend;standalone;/")
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/bundle_archive.cmake)
  include(CPack)
endif()
