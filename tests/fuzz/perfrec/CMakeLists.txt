profcore_fuzzer(perfrec LINK perfrec)
