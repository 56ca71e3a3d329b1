profcore_library(dwarf LINK objfile os base)
