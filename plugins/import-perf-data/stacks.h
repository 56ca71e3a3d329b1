// A sample's stack, from whichever of its call chain, its branch record and its copy of the stack it has.
#pragma once

#include "importing/namer.h"
#include "recording.h"

// Starts as {recording, .namer.sink = sink}.
struct stacks {
	const struct recording *recording;
	struct namer namer;
	struct frame_list frames; // of the latest sample
	bool is_truncated;
	uint64_t short_copy_count, unknown_cpu_count, deferred_count;
};

void stacks_deinit(struct stacks *stacks);
// `mode` is the record's PERFREC_MODE.
void stacks_read(struct stacks *stacks, const struct perfrec_sample *sample, const struct perfrec_attr *attr,
                 unsigned mode);
// Notes why stacks were cut.
void stacks_finish(const struct stacks *stacks);
