// Chooses, as the program runs, between the two roles of a pair.
//
// Without BPF a sample takes up the room of a full stack copy, so a small ring holds few large ones. The
// small copy is used while the program's stacks fit it, or while the large one loses more than it gains.
// With BPF the kernel's frame-pointer chain is a third of what we add to each interrupt, so at a high rate it
// is left out while no walk needs it.
// The stacks of waits are thinned while the program switches too often to take them all.
#pragma once

#include "stacks.h"

// Totals since the start.
struct role_readings {
	uint64_t time_ns, switch_count, lost_samples;
	struct walk_counts walks;
};

struct role_choice {
	const struct plan *plan;
	bool uses_small_copy, thins_waits;
	uint32_t thinning, most_thinning; // one wait in so many has a stack; the latter is 0 until then
	struct role_readings copy_since, waits_since;
	uint64_t retry_ns, back_off_ns; // when the large copy may be tried again
};

void role_choice_init(struct role_choice *choice, const struct plan *plan, size_t ring_size);
// Returns whether the choice has changed.
bool role_choice_update(struct role_choice *choice, const struct role_readings *now);
void role_choice_apply(const struct role_choice *choice, bool is_paused, bool wanted[ROLE_COUNT]);
