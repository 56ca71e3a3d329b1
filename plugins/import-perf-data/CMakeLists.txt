profcore_plugin(import-perf-data LINK importing perfrec dep::zstd)
