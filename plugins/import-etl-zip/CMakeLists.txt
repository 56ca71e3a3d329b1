profcore_find(zip zip.h zip OPTIONAL)
profcore_plugin(import-etl-zip NEEDS zip SOURCES etl_zip.c ../import-etl/trace.c LINK etl)
