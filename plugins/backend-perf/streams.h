// The perf events that are open on the targets. New threads and children inherit them.
#pragma once

#include "base/hash.h"
#include "live_stack.h"
#include "rings.h"

struct stream {
	int descriptor;
	enum role role;
	uint32_t tid; // that it was opened on; 0 for a whole CPU
	bool is_enabled;
	uint64_t id, lost;
};

struct streams {
	const struct plan *plan;
	const struct rings *rings;
	const struct live_stacks *bpf; // or NULL
	bool wanted[ROLE_COUNT];
	VEC(struct stream) all;
	struct map rows; // by id
};

// Whether enough descriptors are left for the events of one thread, or of the machine.
bool streams_fit_a_thread(const struct streams *streams);
// These give errno. Only ROLE_TASKS is enabled at once; the other wanted roles wait for streams_sync,
// or in a launched program for its exec.
int streams_open_thread(struct streams *streams, uint32_t tid);
// `cgroup` is a folder's descriptor, or -1 for everything.
int streams_open_machine(struct streams *streams, int cgroup);
void streams_deinit(struct streams *streams);

// Enables the wanted roles and disables the rest. A thread that is born meanwhile can miss the change,
// which a later call with `again` mends.
void streams_sync(struct streams *streams, bool again);
// Only for events on CPUs, as those that threads have inherited keep their period.
void streams_set_period(struct streams *streams, enum role role, uint64_t period);
// Adds the records that were lost since the last call. Needs plan.counts_losses.
void streams_add_losses(struct streams *streams, uint64_t lost[ROLE_COUNT]);
// Whether every thread that had the events has ended, inheritors included.
bool streams_have_ended(const struct streams *streams);

static inline const struct stream *streams_find(const struct streams *streams, uint64_t id)
{
	const struct map_slot *slot = map_find(&streams->rows, id);
	return slot ? &streams->all.items[slot->number] : NULL;
}
