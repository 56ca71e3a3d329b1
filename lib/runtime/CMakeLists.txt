profcore_library(runtime LINK base)
