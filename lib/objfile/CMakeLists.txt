profcore_library(objfile LINK os base dep::zlib dep::zstd)

profcore_find(libdeflate libdeflate.h deflate OPTIONAL)
if(TARGET dep::libdeflate)
  target_link_libraries(objfile PUBLIC dep::libdeflate)
  target_compile_definitions(objfile PRIVATE HAVE_LIBDEFLATE)
endif()
