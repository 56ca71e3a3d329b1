profcore_find(expat expat.h expat OPTIONAL)
profcore_plugin(import-xctrace NEEDS expat LINK importing)
