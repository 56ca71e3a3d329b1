profcore_library(etl LINK base importing)
