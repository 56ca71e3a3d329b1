if(TARGET channel)
  profcore_plugin(backend-timer LINK channel)
  profcore_preloaded(backend-timer timer)
endif()
