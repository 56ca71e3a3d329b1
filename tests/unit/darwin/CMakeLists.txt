profcore_unit_test(darwin LINK darwin)
