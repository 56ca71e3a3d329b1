profcore_plugin(import-journal LINK journal importing)
