profcore_library(stream LINK os base dep::zlib)
