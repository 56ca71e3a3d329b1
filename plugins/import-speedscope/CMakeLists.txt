profcore_plugin(import-speedscope LINK importing json)
