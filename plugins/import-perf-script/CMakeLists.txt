profcore_plugin(import-perf-script LINK importing)
