profcore_plugin(output-folded LINK calltree)
