profcore_find(expat expat.h expat OPTIONAL)
if(TARGET dep::expat)
  profcore_plugin(import-xctrace LINK importing dep::expat)
endif()
