# What is installed beside the program and its plugins, and the .deb and tarball that CPack makes.
include(CMakePackageConfigHelpers)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/profcore DESTINATION include)
write_basic_package_version_file(profcoreConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES profcoreConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/profcoreConfigVersion.cmake
  DESTINATION lib/cmake/profcore)
configure_file(profcore.pc.in profcore.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/profcore.pc DESTINATION lib/pkgconfig)

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/profile.ini DESTINATION share/doc/profcore)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/profcore RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION share/doc/profcore
  PATTERN build EXCLUDE)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME profcore)
install(FILES completion.zsh DESTINATION share/zsh/vendor-completions RENAME _profcore)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  install(FILES profcore.service DESTINATION lib/systemd/system)
  install(FILES continuous.ini DESTINATION share/profcore)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  # At installation, when every plugin that has flags is built.
  set(page ${CMAKE_CURRENT_BINARY_DIR}/profcore.1)
  install(CODE "set(program \"$<TARGET_FILE:profcore>\")\nset(page \"${page}\")\nset(version ${PROJECT_VERSION})")
  install(SCRIPT write_man_page.cmake)
  install(FILES ${page} DESTINATION share/man/man1)
endif()

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The profcore authors")
set(CPACK_PACKAGE_VENDOR "The profcore authors")
set(CPACK_PACKAGE_DESCRIPTION "Records where programs spend their time, with whole stacks and names,
for the Firefox Profiler, pprof, flame graphs or the terminal.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libc6-dbg)
include(CPack)
