profcore_library(views LINK stream os base)
