profcore_fuzzer(ini SOURCES ini.c LINK core-config inifile)
