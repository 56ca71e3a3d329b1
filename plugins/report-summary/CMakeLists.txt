profcore_plugin(report-summary LINK calltree)
