profcore_plugin(command-annotate LINK calltree listing)
