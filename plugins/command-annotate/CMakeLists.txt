profcore_plugin(command-annotate LINK calltree disassembly listing)
