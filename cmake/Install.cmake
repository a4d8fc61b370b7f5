# Installs the shared library, its headers and the files that find_package(penlight) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/penlight)
write_basic_package_version_file(penlight-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS penlight EXPORT penlight COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library PATTERN internal EXCLUDE)
install(EXPORT penlight NAMESPACE penlight:: FILE penlight-config.cmake
        DESTINATION ${package_folder} COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/penlight-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

# A wheel holds the extension inside the package, and the command among its scripts.
if(SKBUILD)
  install(TARGETS _native DESTINATION penlight COMPONENT python)
  install(TARGETS penlight_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT cli)
elseif(TARGET penlight_cli)
  install(TARGETS penlight_cli COMPONENT cli)
endif()
