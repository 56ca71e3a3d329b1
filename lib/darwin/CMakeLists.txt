profcore_library(darwin LINK objfile os base)
