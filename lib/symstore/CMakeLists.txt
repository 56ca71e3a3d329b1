profcore_library(symstore LINK os base)
