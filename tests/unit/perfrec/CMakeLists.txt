profcore_unit_test(perfrec LINK perfrec)
