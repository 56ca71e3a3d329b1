profcore_plugin(output-gecko LINK calltree json listing)
