profcore_plugin(symbol-kernel LINK demangle)
