profcore_library(pprof LINK objfile base)
