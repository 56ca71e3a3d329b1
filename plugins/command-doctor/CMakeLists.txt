profcore_plugin(command-doctor)
