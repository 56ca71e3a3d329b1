profcore_library(inifile LINK stream dep::inih)
