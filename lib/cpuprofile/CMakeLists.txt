profcore_library(cpuprofile LINK importing json)
