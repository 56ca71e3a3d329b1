if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
profcore_plugin(select-processes LINK linux)
