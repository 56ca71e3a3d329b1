profcore_plugin(import-pmcstat LINK importing)
