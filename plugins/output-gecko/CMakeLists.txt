profcore_plugin(output-gecko LINK json listing)
