if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_plugin(source-goroutines SOURCES plugin.c go_process.c goroutines.c layout.c references.c stays.c LINK linux)
endif()
