profcore_plugin(command-doctor)
target_compile_definitions(command-doctor-objects PRIVATE PROFCORE_PLUGIN_DIR="${PROFCORE_PLUGIN_DIR}"
  PROFCORE_ABSENT_SUFFIX="${PROFCORE_ABSENT_SUFFIX}")
