file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
profcore_library(core SOURCES ${sources} LINK os base dep::ltdl dep::inih dep::cjson dep::zlib ${CMAKE_DL_LIBS})
target_compile_definitions(core PUBLIC PROFCORE_VERSION="${PROJECT_VERSION}"
  PROFCORE_PLUGIN_DIR="${PROFCORE_PLUGIN_DIR}" PROFCORE_PLUGIN_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")

add_executable(profcore main.c)
target_link_libraries(profcore PRIVATE core)
set_target_properties(profcore PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS profcore RUNTIME DESTINATION bin)
