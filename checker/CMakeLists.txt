# The program behind `profcore plugins --check` and `--markdown`. It is built from the core's layers, and lies among the plugins.
add_executable(profcore-check check.c check_interfaces.c markdown.c)
target_link_libraries(profcore-check PRIVATE core-cli)
set_target_properties(profcore-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFCORE_PLUGIN_DIR})
install(TARGETS profcore-check RUNTIME DESTINATION ${PROFCORE_PLUGIN_DIR})
