// Without BPF, an interpreter's frames are gone by the time that its sample is read. So the sample only says
// that its thread is owed a stack, and the whole stack is taken anew, in a brief stop of that one thread,
// when it is next found running.
#pragma once

#include "cpu_clocks.h"

// From our request that a thread stop until we found it stopped.
struct stop {
	uint32_t tid;
	uint64_t start_ns, end_ns;
};

// Starts as {recording, emitter, clocks}.
struct pauses {
	const pc_recording *recording;
	struct emitter *emitter;
	struct cpu_clocks *clocks;
	struct map threads; // by tid: those that are owed a stack, or that we still trace
	struct map refusing_pids;
	VEC(struct stop) stops; // those whose records may be yet to come
	uint64_t last_sample_ns;
	bool has_advised;
};

// False if the thread cannot be paused.
bool pauses_take_sample(struct pauses *pauses, const struct perfrec_sample *sample);
// Whether a thread that leaves its CPU at the emitter's time does so because we stop it.
bool pauses_cause_wait(const struct pauses *pauses, uint32_t tid);
// Once the emitter is flushed.
void pauses_run(struct pauses *pauses);
// Whether pauses_run should come once in each period.
bool pauses_are_busy(const struct pauses *pauses);
// Emits what a thread is still owed.
void pauses_end_thread(struct pauses *pauses, uint32_t tid);
// Leaves no thread traced. Takes {0} too.
void pauses_deinit(struct pauses *pauses);
