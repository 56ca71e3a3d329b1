if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(runtime-perl LINK runtime)
endif()
