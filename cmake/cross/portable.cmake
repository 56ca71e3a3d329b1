# For scripts/portable, which gives PORTABLE_CPU. zig links against glibc 2.28's symbols, whatever this machine has.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PORTABLE_CPU)
if(NOT PORTABLE_CPU STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${PORTABLE_CPU})
endif()
set(ZIG_TARGET ${PORTABLE_CPU}-linux-gnu.2.28)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
