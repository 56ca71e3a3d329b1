profcore_find(capstone capstone/capstone.h capstone)
profcore_library(listing LINK objfile os base dep::capstone)
