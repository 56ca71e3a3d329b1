if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  profcore_plugin(stage-runtimes LINK runtime objfile linux)
endif()
