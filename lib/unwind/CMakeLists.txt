profcore_library(unwind LINK objfile os base)
