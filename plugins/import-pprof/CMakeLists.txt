profcore_plugin(import-pprof LINK importing demangle objfile)
