profcore_library(importing LINK lines demangle objfile base)
