profcore_unit_test(objfile LINK objfile)
