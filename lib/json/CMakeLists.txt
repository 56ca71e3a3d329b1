profcore_library(json LINK base)
