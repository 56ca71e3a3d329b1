profcore_plugin(output-pyroscope NEEDS curl LINK http upload views)
