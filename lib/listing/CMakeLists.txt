profcore_find(capstone capstone/capstone.h capstone)
profcore_library(listing SOURCES source.c LINK os base)
# Apart, so that a plugin that only reads source never loads Capstone.
profcore_library(disassembly SOURCES disassembly.c LINK objfile base dep::capstone)
