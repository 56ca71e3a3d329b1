profcore_plugin(import-etl LINK etl)
