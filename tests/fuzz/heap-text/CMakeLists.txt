profcore_importer_fuzzer(import-heap-text)
