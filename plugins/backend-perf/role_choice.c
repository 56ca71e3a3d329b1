#include "role_choice.h"

#include "os/thread.h"

enum {
	MIN_LARGE_RING_MS = 16, // to begin with the large copy, the ring must last this long
	MIN_WALKS = 64,         // to judge by
	IDLE_LARGE_WALKS = 4096,
	IDLE_CHAIN_WALKS = 256,
	WAIT_WINDOW_MS = 50,
	// The most stacks of waits to take each second.
	LIVE_WAIT_RATE = 10000,
	COPIED_WAIT_RATE = 2000,
};

void role_choice_init(struct role_choice *choice, const struct plan *plan, size_t ring_size)
{
	*choice = (struct role_choice){.plan = plan, .thinning = WAIT_THINNING, .back_off_ns = NS_PER_SECOND / 2};
	choice->waits_since.time_ns = clock_now_ns();
	choice->uses_small_copy =
		plan->small_stack_copy && ring_size / plan->stack_copy * 1000 < plan->rate_hz * MIN_LARGE_RING_MS;
}

static bool update_copy_size(struct role_choice *choice, const struct role_readings *now)
{
	const struct role_readings *since = &choice->copy_since;
	uint64_t walks = now->walks.walks - since->walks.walks;
	uint64_t cut = now->walks.cuts[CUT_BY_COPY] - since->walks.cuts[CUT_BY_COPY];
	uint64_t gained = now->walks.large - since->walks.large, lost = now->lost_samples - since->lost_samples;
	bool changes;
	if (choice->uses_small_copy) {
		changes = cut > 1 && cut > walks / 200 && !lost && now->time_ns >= choice->retry_ns;
	} else if (lost > gained && walks + lost >= MIN_WALKS) {
		changes = true;
		choice->retry_ns = now->time_ns + choice->back_off_ns;
		choice->back_off_ns *= 2;
	} else {
		changes = walks >= IDLE_LARGE_WALKS && !gained && !cut;
	}
	if (changes || walks >= IDLE_LARGE_WALKS || (choice->uses_small_copy && lost))
		choice->copy_since = *now;
	choice->uses_small_copy ^= changes;
	return changes;
}

static bool update_chain(struct role_choice *choice, const struct walk_counts *walks)
{
	bool was_left_out = choice->uses_small_copy;
	choice->uses_small_copy = walks->walks >= IDLE_CHAIN_WALKS && !walks->beyond_copy;
	return choice->uses_small_copy != was_left_out;
}

static bool update_thinning(struct role_choice *choice, const struct role_readings *now)
{
	uint64_t allowed = (choice->plan->stack_copy ? COPIED_WAIT_RATE : LIVE_WAIT_RATE) * WAIT_WINDOW_MS / 1000;
	uint64_t switches = now->switch_count - choice->waits_since.switch_count;
	uint64_t windows = (now->time_ns - choice->waits_since.time_ns) / (WAIT_WINDOW_MS * NS_PER_MS);
	bool changes = choice->thins_waits ? windows && switches < allowed * windows / 2
	                                   : switches > allowed * MAX(windows, 1);
	uint32_t thinning = choice->thinning;
	if (choice->plan->sums_waits && (changes || windows))
		choice->thinning =
			switches > allowed * MAX(windows, 1) * WAIT_THINNING / 4 ? HEAVY_WAIT_THINNING : WAIT_THINNING;
	if (changes || windows)
		choice->waits_since = *now;
	choice->thins_waits ^= changes;
	if (choice->thins_waits)
		choice->most_thinning = MAX(choice->most_thinning, choice->thinning);
	return changes || thinning != choice->thinning;
}

bool role_choice_update(struct role_choice *choice, const struct role_readings *now)
{
	bool changes = false;
	if (choice->plan->uses[ROLE_SMALL_SAMPLES])
		changes =
			choice->plan->stack_copy ? update_copy_size(choice, now) : update_chain(choice, &now->walks);
	return (choice->plan->uses[ROLE_WAITS] && update_thinning(choice, now)) || changes;
}

void role_choice_apply(const struct role_choice *choice, bool is_paused, bool wanted[ROLE_COUNT])
{
	wanted[ROLE_TASKS] = wanted[ROLE_SWITCHES] = wanted[ROLE_REPORTS] = true;
	wanted[ROLE_SAMPLES] = !is_paused && !choice->uses_small_copy;
	wanted[ROLE_SMALL_SAMPLES] = !is_paused && choice->uses_small_copy;
	wanted[ROLE_WAKES] = !is_paused;
	wanted[ROLE_WAITS] = !is_paused && !choice->thins_waits;
	wanted[ROLE_THINNED_WAITS] = !is_paused && choice->thins_waits;
}
