profcore_plugin(import-pprof LINK importing objfile)
