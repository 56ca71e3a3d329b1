profcore_plugin(import-chrome-trace LINK cpuprofile)
