profcore_plugin(report-heap LINK calltree m)
