profcore_library(launch LINK os base)
