# The build folder is laid out as an installation is, so bin/profcore finds its plugins in both.
set(PROFCORE_PLUGIN_DIR lib/profcore)
set(PROFCORE_ABSENT_SUFFIX .not-built)

# Adds each folder inside PARENT that has a CMakeLists.txt.
function(profcore_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
    add_subdirectory(${folder} ${PROJECT_BINARY_DIR}/objects/${name})
  endforeach()
endfunction()

macro(profcore_parse_target)
  cmake_parse_arguments(arg "" NEEDS "SOURCES;LINK" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.c)
  endif()
endmacro()

# profcore_library(NAME [SOURCES FILE...] [LINK TARGET...]); the default is the folder's .c files.
function(profcore_library name)
  profcore_parse_target(${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# profcore_plugin(NAME ... [NEEDS LIBRARY]) takes the same, and is left out if the optional LIBRARY was not found.
# Unit tests and fuzzers link NAME-objects.
function(profcore_plugin name)
  profcore_parse_target(${ARGN})
  if(arg_NEEDS AND NOT TARGET dep::${arg_NEEDS})
    set_property(GLOBAL PROPERTY ${name}_LACKS ${arg_NEEDS})
    return()
  elseif(arg_NEEDS)
    list(PREPEND arg_LINK dep::${arg_NEEDS})
  endif()
  add_library(${name}-objects OBJECT ${arg_SOURCES})
  target_link_libraries(${name}-objects PUBLIC ${arg_LINK} os base)
  target_include_directories(${name}-objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(${name} MODULE)
  target_link_libraries(${name} PRIVATE ${name}-objects)
  target_link_options(${name} PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map>)
  set(folder ${PROJECT_BINARY_DIR}/${PROFCORE_PLUGIN_DIR})
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder})
  install(TARGETS ${name} LIBRARY DESTINATION ${PROFCORE_PLUGIN_DIR})
  if(TARGET profcore AND NOT CMAKE_CROSSCOMPILING AND NOT PROFCORE_FUZZ)
    add_custom_command(OUTPUT ${folder}/${name}.manifest DEPENDS ${name} profcore
      COMMAND profcore plugins --manifest $<TARGET_FILE:${name}> COMMENT "Describing ${name}")
    add_custom_target(${name}-manifest ALL DEPENDS ${folder}/${name}.manifest)
    install(FILES ${folder}/${name}.manifest DESTINATION ${PROFCORE_PLUGIN_DIR})
    # Again once it is installed, since stripping changes the plugin's size.
    install(CODE "execute_process(COMMAND \"$<TARGET_FILE:profcore>\" plugins --manifest
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PROFCORE_PLUGIN_DIR}/$<TARGET_FILE_NAME:${name}>\")")
  endif()
endfunction()

# Leaves a file for each plugin that this build does not have, so that an INI may name it.
# Where a library was lacking, the file holds its name for `profcore doctor`.
function(profcore_mark_absent_plugins)
  file(GLOB lists ${PROJECT_SOURCE_DIR}/plugins/*/CMakeLists.txt)
  foreach(list ${lists})
    string(REGEX REPLACE ".*/([^/]+)/CMakeLists.txt" "\\1" name ${list})
    set(mark ${PROJECT_BINARY_DIR}/${PROFCORE_PLUGIN_DIR}/${name}${PROFCORE_ABSENT_SUFFIX})
    if(TARGET ${name})
      file(REMOVE ${mark})
    else()
      get_property(lacking GLOBAL PROPERTY ${name}_LACKS)
      file(WRITE ${mark} "${lacking}")
      install(FILES ${mark} DESTINATION ${PROFCORE_PLUGIN_DIR})
    endif()
  endforeach()
endfunction()
