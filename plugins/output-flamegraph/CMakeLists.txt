profcore_plugin(output-flamegraph LINK flamegraph)
