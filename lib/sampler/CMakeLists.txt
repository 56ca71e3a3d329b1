profcore_library(sampler LINK os base)
