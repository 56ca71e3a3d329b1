profcore_plugin(import-pprof LINK importing pprof demangle objfile)
