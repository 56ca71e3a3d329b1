profcore_library(journal LINK base dep::zstd dep::zlib)
