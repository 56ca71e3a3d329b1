profcore_library(generated LINK runtime unwind objfile base)
