profcore_plugin(import-instruments LINK importing)
