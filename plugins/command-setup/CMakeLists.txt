profcore_plugin(command-setup)
