profcore_plugin(output-journal LINK journal)
