profcore_plugin(import-spindump LINK importing)
