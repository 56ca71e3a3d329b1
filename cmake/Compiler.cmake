# The language, warnings and sanitizers of every target.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(WIN32)
  add_link_options(-static-libgcc LINKER:--gc-sections)
endif()
# Callbacks often have no use for a parameter, and zero is the default of every struct.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-unused-parameter -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(PROFCORE_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # A plugin keeps only what it calls. zig knows these flags only in this spelling.
  add_link_options(-Wl,--gc-sections -Wl,--as-needed)
endif()

if(PROFCORE_FUZZ)
  set(PROFCORE_SANITIZE address,undefined,fuzzer-no-link)
endif()
if(PROFCORE_SANITIZE)
  add_compile_options(-fsanitize=${PROFCORE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PROFCORE_SANITIZE})
endif()
