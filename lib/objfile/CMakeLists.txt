profcore_library(objfile LINK os base dep::zlib dep::zstd)
