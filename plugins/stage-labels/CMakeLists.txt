if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(stage-labels LINK linux)
endif()
