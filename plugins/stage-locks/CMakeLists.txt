if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  profcore_plugin(stage-locks SOURCES plugin.c ledger.c module_names.c recognize.c LINK linux demangle)
endif()
