if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-python LINK runtime)
endif()
