profcore_plugin(command-diff LINK flamegraph)
