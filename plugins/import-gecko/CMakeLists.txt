profcore_plugin(import-gecko LINK json)
