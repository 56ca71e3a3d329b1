profcore_plugin(import-jfr LINK importing)
