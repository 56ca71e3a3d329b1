if(TARGET upload)
  profcore_plugin(output-pyroscope LINK http upload views)
endif()
