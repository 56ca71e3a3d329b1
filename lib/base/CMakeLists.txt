profcore_library(base)
if(APPLE)
  target_link_libraries(base PUBLIC iconv)
  if(CMAKE_CROSSCOMPILING) # zig lacks the link stub of this system library
    target_link_directories(base PUBLIC ${PROJECT_SOURCE_DIR}/cmake/cross)
  endif()
endif()
