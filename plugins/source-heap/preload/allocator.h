// The allocator that our functions stand in front of: the C library's, or whatever else was loaded.
#pragma once

#include "sampling.h"

// Finds the next definitions, unless that is done. False only for a call from within that search.
bool allocator_find(void);
// For allocator_find.
void operators_find(void);
// For the library's constructor.
void jemalloc_hook(void);
// Whether both addresses lie in one library.
bool is_same_library(const void *first, const void *second);
