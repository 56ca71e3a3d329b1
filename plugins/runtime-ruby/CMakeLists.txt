if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-ruby LINK runtime)
endif()
