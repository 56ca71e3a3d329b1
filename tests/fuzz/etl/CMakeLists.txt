profcore_importer_fuzzer(import-etl)
