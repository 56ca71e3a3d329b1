profcore_unit_test(etl LINK etl)
