profcore_find(capstone capstone/capstone.h capstone)
profcore_library(listing LINK os base dep::capstone)
