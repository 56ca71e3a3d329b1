profcore_plugin(symbol-pdb LINK objfile demangle)
