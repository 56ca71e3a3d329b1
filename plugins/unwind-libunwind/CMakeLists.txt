if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()
# libunwind has a library for each CPU whose other processes it can unwind.
profcore_find(libunwind libunwind.h unwind-${CMAKE_SYSTEM_PROCESSOR} OPTIONAL)
profcore_plugin(unwind-libunwind NEEDS libunwind LINK unwind)
