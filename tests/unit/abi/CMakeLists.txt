profcore_unit_test(abi)
