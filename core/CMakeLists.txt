# The layers, from the first to the last. Each links only what it needs, all of it from earlier lines, and
# scripts/lint-layers holds the includes to the same.
function(core_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  profcore_library(core-${name} SOURCES ${sources} LINK ${ARGN})
endfunction()

core_layer(catalog os base dep::ltdl dep::cjson)
core_layer(config core-catalog stream)
core_layer(code core-config)
core_layer(events core-code)
core_layer(window core-events)
core_layer(profile core-window)
core_layer(deliver core-profile stream)
core_layer(run core-deliver launch)
core_layer(cli core-run inifile)

target_include_directories(core-catalog PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(core-catalog PUBLIC PROFCORE_VERSION="${PROJECT_VERSION}"
  PROFCORE_PLUGIN_DIR="${PROFCORE_PLUGIN_DIR}" PROFCORE_PLUGIN_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}"
  PROFCORE_CHECKER="profcore-check${CMAKE_EXECUTABLE_SUFFIX}" PROFCORE_ABSENT_SUFFIX="${PROFCORE_ABSENT_SUFFIX}")

add_executable(profcore cli/main.c)
target_link_libraries(profcore PRIVATE core-cli)
set_target_properties(profcore PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS profcore RUNTIME DESTINATION bin)
