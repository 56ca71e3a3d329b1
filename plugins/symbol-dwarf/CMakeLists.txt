profcore_plugin(symbol-dwarf LINK dwarf demangle unwind objfile dep::zlib)

profcore_find(lzma lzma.h lzma liblzma OPTIONAL)
if(TARGET dep::lzma)
  target_link_libraries(symbol-dwarf-objects PUBLIC dep::lzma)
  target_compile_definitions(symbol-dwarf-objects PRIVATE HAVE_LZMA)
endif()
