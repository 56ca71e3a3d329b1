# zig brings the system's headers and link stubs. Left alone, it adds debug data and sanitizer traps.
set(CMAKE_C_COMPILER zig cc -target ${ZIG_TARGET})
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined")
find_program(CMAKE_AR NAMES llvm-ar-19 llvm-ar REQUIRED)
find_program(CMAKE_RANLIB NAMES llvm-ranlib-19 llvm-ranlib REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
