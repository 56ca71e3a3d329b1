profcore_plugin(import-gecko LINK importing json)
