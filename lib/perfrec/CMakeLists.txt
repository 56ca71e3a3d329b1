profcore_library(perfrec LINK base)
