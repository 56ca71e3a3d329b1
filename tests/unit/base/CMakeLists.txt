profcore_unit_test(base)
