if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-v8 LINK generated)
endif()
