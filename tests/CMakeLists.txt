profcore_find(cmocka cmocka.h cmocka)
# Debian's pytest belongs to the system's Python, whichever one comes first on PATH.
find_program(PROFCORE_PYTHON python3 HINTS /usr/bin REQUIRED)

# profcore_unit_test(NAME SOURCES FILE... LINK TARGET...)
function(profcore_unit_test name)
  profcore_parse_target(${ARGN})
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE ${arg_LINK} os base dep::cmocka)
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests)
  add_test(NAME unit/${name} COMMAND test-${name})
endfunction()

profcore_add_folders(tests/unit)

# The sanitizer guesses where a plugin's thread-local variables lie, and its leak check crashes on a wrong guess.
set(environment PROFCORE_BUILD=${PROJECT_BINARY_DIR} PROFCORE_SANITIZE=${PROFCORE_SANITIZE}
  ASAN_OPTIONS=intercept_tls_get_addr=0)
file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${suite})
  add_test(NAME e2e/${name} COMMAND ${PROFCORE_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${suite})
  set_tests_properties(e2e/${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
  # Suites named test_wide_* take long or install much. .ci/run has a step for them.
  if(name MATCHES "^wide_")
    set_tests_properties(e2e/${name} PROPERTIES LABELS wide)
  endif()
endforeach()
