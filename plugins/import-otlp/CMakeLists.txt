profcore_plugin(import-otlp LINK importing pprof demangle)
