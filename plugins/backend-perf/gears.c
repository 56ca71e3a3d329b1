#include "gears.h"

#include "os/thread.h"

enum {
	MIN_LARGE_RING_MS = 16, // to begin with the large copy, the ring must last this long
	MIN_WALKS = 64,         // to judge by
	IDLE_LARGE_WALKS = 4096,
	WAIT_WINDOW_MS = 50,
	// The most stacks of waits to take each second.
	LIVE_WAIT_RATE = 10000,
	COPIED_WAIT_RATE = 2000,
};

void gears_init(struct gears *gears, const struct plan *plan, size_t ring_size)
{
	*gears = (struct gears){.plan = plan, .back_off_ns = NS_PER_SECOND / 2};
	gears->waits_since.time_ns = clock_now_ns();
	gears->copies_little =
		plan->small_stack_copy && ring_size / plan->stack_copy * 1000 < plan->rate_hz * MIN_LARGE_RING_MS;
}

static bool shift_copy(struct gears *gears, const struct gear_readings *now)
{
	const struct gear_readings *since = &gears->copy_since;
	uint64_t walks = now->walks.walks - since->walks.walks;
	uint64_t cut = now->walks.cuts[CUT_BY_COPY] - since->walks.cuts[CUT_BY_COPY];
	uint64_t gained = now->walks.large - since->walks.large, lost = now->lost_samples - since->lost_samples;
	bool shifts;
	if (gears->copies_little) {
		shifts = cut > 1 && cut > walks / 200 && !lost && now->time_ns >= gears->retry_ns;
	} else if (lost > gained && walks + lost >= MIN_WALKS) {
		shifts = true;
		gears->retry_ns = now->time_ns + gears->back_off_ns;
		gears->back_off_ns *= 2;
	} else {
		shifts = walks >= IDLE_LARGE_WALKS && !gained && !cut;
	}
	if (shifts || walks >= IDLE_LARGE_WALKS || (gears->copies_little && lost))
		gears->copy_since = *now;
	gears->copies_little ^= shifts;
	return shifts;
}

static bool shift_waits(struct gears *gears, const struct gear_readings *now)
{
	uint64_t allowed = (gears->plan->stack_copy ? COPIED_WAIT_RATE : LIVE_WAIT_RATE) * WAIT_WINDOW_MS / 1000;
	uint64_t switches = now->switch_count - gears->waits_since.switch_count;
	uint64_t windows = (now->time_ns - gears->waits_since.time_ns) / (WAIT_WINDOW_MS * NS_PER_MS);
	bool shifts = gears->thins_waits ? windows && switches < allowed * windows / 2
	                                 : switches > allowed * MAX(windows, 1);
	if (shifts || windows)
		gears->waits_since = *now;
	gears->thins_waits ^= shifts;
	gears->has_thinned |= gears->thins_waits;
	return shifts;
}

bool gears_shift(struct gears *gears, const struct gear_readings *now)
{
	bool shifts = gears->plan->uses[ROLE_SMALL_SAMPLES] && shift_copy(gears, now);
	return (gears->plan->uses[ROLE_WAITS] && shift_waits(gears, now)) || shifts;
}

void gears_choose_roles(const struct gears *gears, bool is_paused, bool wanted[ROLE_COUNT])
{
	wanted[ROLE_TASKS] = wanted[ROLE_SWITCHES] = true;
	wanted[ROLE_SAMPLES] = !is_paused && !gears->copies_little;
	wanted[ROLE_SMALL_SAMPLES] = !is_paused && gears->copies_little;
	wanted[ROLE_WAITS] = !is_paused && !gears->thins_waits;
	wanted[ROLE_THINNED_WAITS] = !is_paused && gears->thins_waits;
}
