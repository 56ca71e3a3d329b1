profcore_unit_test(unwind SOURCES test_walks.c LINK unwind)

# Tools for tests/e2e/test_unwind.py and bench/unwind.
function(unwind_tool name)
  add_executable(unwind-${name} ${name}.c ${ARGN})
  target_link_libraries(unwind-${name} PRIVATE unwind ${CMAKE_DL_LIBS})
  set_target_properties(unwind-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-tools)
endfunction()

unwind_tool(rules)
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  unwind_tool(stepper tracee.c)
  unwind_tool(replay tracee.c)
endif()
