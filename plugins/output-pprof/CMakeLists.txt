profcore_plugin(output-pprof LINK objfile)
