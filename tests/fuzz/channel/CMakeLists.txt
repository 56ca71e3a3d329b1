if(TARGET channel)
  profcore_fuzzer(heap-channel SOURCES heap.c stand_ins.c LINK source-heap-objects)
  profcore_fuzzer(timer-channel SOURCES timer.c stand_ins.c LINK backend-timer-objects)
endif()
