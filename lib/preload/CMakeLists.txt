if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()
# The profiled program has no sanitizer's runtime, and perhaps another C library.
set(preload_options -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE -fasynchronous-unwind-tables -O2)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND preload_options -mno-outline-atomics)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(preload OBJECT ${sources})
target_compile_options(preload PUBLIC ${preload_options})
target_link_options(preload INTERFACE -fno-sanitize=all -nostdlib -Wl,-z,now -Wl,--no-as-needed)

# Empty stand-ins, so that a library needs these by name but no version of any symbol. musl's loader takes
# them all for itself.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
foreach(name libc.so.6 libdl.so.2 libpthread.so.0)
  add_library(stand-in-${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(stand-in-${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX "")
  target_compile_options(stand-in-${name} PRIVATE -fno-sanitize=all)
  target_link_options(stand-in-${name} PRIVATE -fno-sanitize=all -nostdlib)
  target_link_libraries(preload INTERFACE stand-in-${name})
endforeach()

# profcore_preloaded(PLUGIN NAME) builds the plugin's preload/*.c as preload/libprofcore-NAME.so.
function(profcore_preloaded plugin name)
  file(GLOB sources CONFIGURE_DEPENDS preload/*.c)
  add_library(profcore-${name} MODULE ${sources})
  target_link_libraries(profcore-${name} PRIVATE preload)
  set_target_properties(profcore-${name} PROPERTIES SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFCORE_PLUGIN_DIR}/preload)
  add_dependencies(${plugin} profcore-${name})
  install(TARGETS profcore-${name} LIBRARY DESTINATION ${PROFCORE_PLUGIN_DIR}/preload)
endfunction()
