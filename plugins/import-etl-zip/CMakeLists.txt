profcore_find(zip zip.h zip OPTIONAL)
if(TARGET dep::zip)
  profcore_plugin(import-etl-zip SOURCES etl_zip.c ../import-etl/trace.c LINK etl dep::zip)
endif()
