profcore_library(importing LINK lines demangle base)
