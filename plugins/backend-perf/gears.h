// Chooses, as the program runs, between the two roles of a pair.
//
// Without BPF a sample takes up the room of a full stack copy, so a small ring holds few large ones. The
// small copy is used while the program's stacks fit it, or while the large one loses more than it gains.
// The stacks of waits are thinned while the program switches too often to take them all.
#pragma once

#include "stacks.h"

// Totals since the start.
struct gear_readings {
	uint64_t time_ns, switch_count, lost_samples;
	struct walk_counts walks;
};

struct gears {
	const struct plan *plan;
	bool copies_little, thins_waits;
	bool has_thinned;
	struct gear_readings copy_since, waits_since;
	uint64_t retry_ns, back_off_ns; // when the large copy may be tried again
};

void gears_init(struct gears *gears, const struct plan *plan, size_t ring_size);
// Returns whether the choice has changed.
bool gears_shift(struct gears *gears, const struct gear_readings *now);
void gears_choose_roles(const struct gears *gears, bool is_paused, bool wanted[ROLE_COUNT]);
