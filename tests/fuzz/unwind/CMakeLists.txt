profcore_fuzzer(unwind-rules SOURCES rules.c LINK unwind)
profcore_fuzzer(unwind-walk SOURCES walk.c LINK unwind)
