if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-php LINK runtime)
endif()
