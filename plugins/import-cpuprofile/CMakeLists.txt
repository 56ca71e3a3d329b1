profcore_plugin(import-cpuprofile LINK importing json)
