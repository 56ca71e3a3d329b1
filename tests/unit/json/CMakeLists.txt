profcore_unit_test(json LINK json)
