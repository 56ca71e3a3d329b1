profcore_plugin(import-cpuprofile LINK cpuprofile)
