# find_package(profcore) gives:
#   profcore::headers                      the plugin ABI, and profcore/markers.h
#   profcore_add_plugin(NAME SOURCE...)    builds the plugin NAME, and installs it into profcore's folder
get_filename_component(profcore_PREFIX ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(profcore_PLUGIN_DIR ${profcore_PREFIX}/lib/profcore)

if(NOT TARGET profcore::headers)
  add_library(profcore::headers INTERFACE IMPORTED)
  set_target_properties(profcore::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${profcore_PREFIX}/include)
endif()

function(profcore_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE profcore::headers)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  install(TARGETS ${name} LIBRARY DESTINATION ${profcore_PLUGIN_DIR})
endfunction()
