profcore_fuzzer(objfile SOURCES objfile.c LINK objfile)
# One program under two names, for two kinds of seed.
profcore_fuzzer(dwarf SOURCES resolver.c LINK symbol-dwarf-objects)
profcore_fuzzer(go-table SOURCES resolver.c LINK symbol-dwarf-objects)
