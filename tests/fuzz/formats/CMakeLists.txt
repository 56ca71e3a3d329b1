set(plugins ${PROJECT_SOURCE_DIR}/plugins)

profcore_importer_fuzzer(import-gecko)
profcore_importer_fuzzer(import-pprof)
profcore_importer_fuzzer(import-journal)
profcore_fuzzer(json SOURCES json.c LINK json)
profcore_fuzzer(journal-records SOURCES journal_records.c LINK import-journal-objects)
profcore_fuzzer(marker-line SOURCES marker_line.c ${plugins}/track-markers/line.c)
profcore_fuzzer(scrape-request SOURCES scrape_request.c ${plugins}/output-scrape/request.c LINK http)
