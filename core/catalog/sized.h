// Reading the ABI's sized structs, which a plugin may have been built with in an older or newer shape.
#pragma once

#include "base/common.h"

// Fills `ours` from a struct of `their_size` bytes. Fields that it lacks become zero.
static inline void sized_copy(void *ours, size_t our_size, const void *theirs, size_t their_size)
{
	size_t shared = MIN(our_size, their_size);
	memcpy(ours, theirs, shared);
	memset((char *)ours + shared, 0, our_size - shared);
}

#define SIZED_COPY(ours, theirs) \
	(sized_copy(ours, sizeof *(ours), theirs, (theirs)->size), (void)((ours)->size = sizeof *(ours)))
