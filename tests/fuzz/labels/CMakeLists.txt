profcore_fuzzer(labels SOURCES labels.c ${PROJECT_SOURCE_DIR}/plugins/stage-labels/labels.c)
