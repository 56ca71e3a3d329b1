if(NOT WIN32 OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL AMD64)
  return()
endif()
profcore_plugin(backend-windows LINK sampler objfile importing)
