// Interpreters keep their frames on the heap, which must be copied at the moment of the sample. With BPF,
// the kernel runs each such process's capture plan. Without it, capture_pause.h stops the thread.
#pragma once

#include "capture_key.h"
#include "capture_pause.h"
#include <profcore/runtime.h>

struct captures {
	const pc_runtime_needs *needs; // NULL without stage-runtimes
	void *needs_self;
	uint64_t seen;
	struct live_stacks *live_stacks;               // or NULL
	struct map processes;                          // by pid: those with a runtime
	struct map orders;                             // by a key's hash
	size_t urgent_count, urgent_without_key_count; // of the processes
	bool saw_urgent_sample;                        // in this round
	uint64_t round_start_ns;
	struct pauses pauses;
};

void captures_init(struct captures *captures, const pc_host *host, const pc_recording *recording,
                   struct emitter *emitter, struct live_stacks *live_stacks);
// Takes {0} too.
void captures_deinit(struct captures *captures);
// After each reading of the rings.
void captures_update(struct captures *captures);
// Before each wait. Gives the longest that it may last.
uint64_t captures_begin_round(struct captures *captures, bool heeds_doorbell);
// Whether the sample's stack is to be taken by a pause, which then emits it.
bool captures_take_sample(struct captures *captures, const struct perfrec_sample *sample);
