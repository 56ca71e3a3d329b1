// Turns a chunk's events into samples.
#pragma once

#include "chunk.h"
#include <profcore/profcore.h>

// What lasts from one chunk to the next.
struct recording {
	pc_sink *sink;
	uint64_t pid;
	uint64_t interval_ns;  // of async-profiler's samples
	bool samples_cpu_time; // async-profiler did, at that interval
	bool samples_wall_time;
	uint32_t seen_kinds; // a bit for each kind of event
	uint32_t described;  // a bit for each value
	uint64_t sample_count;
};

bool recording_add_chunk(struct recording *recording, struct jfr_chunk *chunk, pc_error *error);
void recording_finish(const struct recording *recording);
