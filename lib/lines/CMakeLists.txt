profcore_library(lines LINK base)
