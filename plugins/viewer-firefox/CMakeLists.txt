if(WIN32)
  set(system windows.c)
  set(system_libraries ws2_32 shell32)
else()
  set(system posix.c)
endif()
profcore_plugin(viewer-firefox SOURCES api.c plugin.c server.c site.c ${system}
  LINK disassembly http listing json dep::cjson dep::microhttpd ${system_libraries})
