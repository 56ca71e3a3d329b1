// Parts of a profile, for receivers that want only some values, some processes, or so many bytes at a
// time. A view borrows the profile's tables, and keeps what it makes in an arena.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/profcore.h>

// Only these values and processes, and only the samples that weigh something there. NULL keeps all.
pc_profile view_select(const pc_profile *profile, const bool *keeps_value, const bool *keeps_process,
                       struct arena *arena);
bool view_render(const pc_host *host, const pc_profile *view, const char *extension, struct buffer *out,
                 pc_error *error);
// Whether it is one of the four that pprof's tools know as a heap profile.
bool value_is_of_heap(const pc_value_column *value);

struct view_cutter {
	const pc_host *host;
	const char *extension;
	size_t most_samples, most_bytes; // before gzip
	uint64_t step_ns;                // each part starts this much later than the last
	// Takes the gzipped bytes.
	void (*take)(void *context, const pc_profile *part, struct buffer body);
	void *context;
	uint64_t part_count;
};

// Renders the view in as many parts as it takes, and in none if it is empty.
bool view_cut(struct view_cutter cutter, pc_profile view, pc_error *error);
