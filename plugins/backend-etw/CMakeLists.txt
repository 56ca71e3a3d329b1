if(NOT WIN32)
  return()
endif()
profcore_plugin(backend-etw LINK etl objfile)
