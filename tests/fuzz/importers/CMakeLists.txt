foreach(format cpuprofile dtrace folded gperftools instruments macos-sample perf-data perf-script pmcstat
    spindump xctrace)
  if(TARGET import-${format})
    profcore_importer_fuzzer(import-${format})
  endif()
endforeach()
