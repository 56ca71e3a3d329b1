if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|i.86|aarch64|arm)")
  return()
endif()

option(PROFCORE_BPF "Copy live stacks with BPF, if libbpf and Clang are found" ON)
if(PROFCORE_BPF AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  profcore_find(bpf bpf/libbpf.h bpf OPTIONAL)
  find_program(PROFCORE_BPF_COMPILER clang)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(live_stack|kernel_types)[^/]*$")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(FILTER sources EXCLUDE REGEX "/capture_pause_absent\\.c$")
  set(pausing tracee)
else()
  list(FILTER sources EXCLUDE REGEX "/capture_pause\\.c$")
endif()
# libbpf 1.0, which changed how errors come back, is the first to have a version header with major 1.
if(TARGET dep::bpf AND EXISTS ${bpf_INCLUDE_DIR}/bpf/libbpf_version.h)
  file(STRINGS ${bpf_INCLUDE_DIR}/bpf/libbpf_version.h has_libbpf REGEX "MAJOR_VERSION [1-9]")
endif()
if(NOT (PROFCORE_BPF AND has_libbpf AND PROFCORE_BPF_COMPILER))
  message(STATUS "Building backend-perf without BPF, which needs libbpf 1.0 and Clang")
  profcore_plugin(backend-perf SOURCES ${sources} live_stack_absent.c LINK linux perfrec m ${pausing})
  return()
endif()

set(object ${CMAKE_CURRENT_BINARY_DIR}/live_stack.bpf.o)
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE bpf_flags)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND bpf_flags -DTARGET_ARM64)
endif()
add_custom_command(OUTPUT ${object} DEPENDS live_stack.bpf.c hooks.bpf.h wakes.bpf.h bpf_reports.h stack_copy.h
    capture.bpf.h capture_key.h ${PROJECT_SOURCE_DIR}/include/profcore/capture.h
  COMMAND ${PROFCORE_BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -Wall -fno-stack-protector ${bpf_flags}
    -I${PROJECT_SOURCE_DIR}/include -idirafter${bpf_INCLUDE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/live_stack.bpf.c -o ${object})
set_source_files_properties(live_stack.c PROPERTIES
  OBJECT_DEPENDS ${object} COMPILE_DEFINITIONS LIVE_STACK_OBJECT="${object}")
profcore_plugin(backend-perf SOURCES ${sources} live_stack.c kernel_types.c LINK linux perfrec m ${pausing} dep::bpf)
