profcore_plugin(symbol-breakpad LINK symstore demangle)
