profcore_plugin(output-text LINK calltree)
