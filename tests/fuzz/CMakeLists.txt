# Each folder here holds libFuzzer targets, and a program `seeds` that writes inputs for each target
# into DIR/NAME/. scripts/fuzz runs them.

# profcore_fuzzer(NAME SOURCES FILE... LINK TARGET...)
function(profcore_fuzzer name)
  profcore_parse_target(${ARGN})
  add_executable(fuzz-${name} ${arg_SOURCES})
  target_link_libraries(fuzz-${name} PRIVATE ${arg_LINK} os base -fsanitize=fuzzer)
  target_include_directories(fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(fuzz-${name} PRIVATE -Wno-missing-prototypes)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
endfunction()

# profcore_importer_fuzzer(import-NAME) fuzzes that plugin through the ABI.
function(profcore_importer_fuzzer name)
  profcore_fuzzer(${name} SOURCES ${PROJECT_SOURCE_DIR}/tests/fuzz/importer.c LINK ${name}-objects)
endfunction()

profcore_add_folders(tests/fuzz)
