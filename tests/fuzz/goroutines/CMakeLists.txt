set(plugin ${PROJECT_SOURCE_DIR}/plugins/source-goroutines)
profcore_fuzzer(goroutines SOURCES goroutines.c ${plugin}/layout.c ${plugin}/references.c)
