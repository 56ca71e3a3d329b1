if(NOT APPLE)
  return()
endif()
profcore_plugin(backend-mach LINK darwin sampler)

# What dyld inserts into launched programs. It has a folder of its own, since it is not a plugin.
add_library(profcore-inserted SHARED inserted/inserted.c)
set_target_properties(profcore-inserted PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFCORE_PLUGIN_DIR}/macos)
if(NOT CMAKE_CROSSCOMPILING)
  # dyld ends a program whose CPU an inserted library lacks.
  set_target_properties(profcore-inserted PROPERTIES OSX_ARCHITECTURES "arm64;arm64e;x86_64")
endif()
add_dependencies(backend-mach profcore-inserted)
install(TARGETS profcore-inserted LIBRARY DESTINATION ${PROFCORE_PLUGIN_DIR}/macos)
