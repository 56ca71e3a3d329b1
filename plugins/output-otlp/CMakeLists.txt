profcore_plugin(output-otlp LINK pprof)
