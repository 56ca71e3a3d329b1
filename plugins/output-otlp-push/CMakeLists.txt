if(TARGET upload)
  profcore_plugin(output-otlp-push LINK upload views)
endif()
