profcore_library(base)
