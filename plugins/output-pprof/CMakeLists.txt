profcore_plugin(output-pprof LINK pprof)
