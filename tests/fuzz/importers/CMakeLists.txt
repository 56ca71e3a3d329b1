foreach(format bcc bpftrace chrome-trace cpuprofile dtrace etl-zip folded gperftools instruments jfr macos-sample
    perf-data perf-script pmcstat speedscope spindump xctrace)
  if(TARGET import-${format})
    profcore_importer_fuzzer(import-${format})
  endif()
endforeach()
