profcore_find(iberty libiberty/demangle.h iberty)
profcore_library(demangle LINK base dep::iberty)
