if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
profcore_library(linux LINK objfile os base)
