profcore_fuzzer(darwin LINK darwin)
