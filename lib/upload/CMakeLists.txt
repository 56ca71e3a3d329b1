if(TARGET dep::curl)
  profcore_library(upload LINK os base dep::curl)
endif()
