if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-hotspot LINK generated)
endif()
