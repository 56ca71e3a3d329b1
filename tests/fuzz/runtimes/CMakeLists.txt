# Every plugin named runtime-* gets a target.
file(GLOB plugins RELATIVE ${PROJECT_SOURCE_DIR}/plugins ${PROJECT_SOURCE_DIR}/plugins/runtime-*)
foreach(name ${plugins})
  profcore_fuzzer(${name} SOURCES reader.c space.c ${PROJECT_SOURCE_DIR}/plugins/stage-runtimes/exports.c
    LINK ${name}-objects objfile tracee)
endforeach()
