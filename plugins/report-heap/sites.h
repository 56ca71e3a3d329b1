// A heap profile, summed by the place that allocated: the innermost few functions outside the allocator.
#pragma once

#include "base/hash.h"
#include <profcore/profile.h>

enum {
	SITE_DEPTH = 3
};

enum moment {
	ALLOCATED,
	LIVE_AT_END,
	LIVE_AT_PEAK,
	MOMENT_COUNT
};

struct estimate {
	double bytes, objects;
	double variance; // of `bytes`, from sampling
};

struct site {
	const char *names[SITE_DEPTH]; // innermost first; the last ones may be NULL
	struct estimate estimates[MOMENT_COUNT];
};

struct sites {
	VEC(struct site) list;
	struct estimate totals[MOMENT_COUNT];
	bool has[MOMENT_COUNT];
	int64_t interval; // between samples, in bytes; 0 if unknown
	uint64_t peak_ns;
};

// False, at next to no cost, for a profile that is not of a heap.
bool sites_init(struct sites *sites, const pc_profile *profile);
void sites_deinit(struct sites *sites);
