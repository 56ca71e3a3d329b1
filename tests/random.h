// Seeded numbers for property tests, the same on every system.
#pragma once

#include "base/hash.h"

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return hash_mix(1, ++*state) % limit;
}
