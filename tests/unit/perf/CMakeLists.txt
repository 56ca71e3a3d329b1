if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  profcore_unit_test(perf SOURCES test_buffer_sizes.c ${PROJECT_SOURCE_DIR}/plugins/backend-perf/buffer_sizes.c)
endif()
