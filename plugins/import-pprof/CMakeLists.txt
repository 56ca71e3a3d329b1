profcore_plugin(import-pprof LINK objfile)
