#include "pause_cost.h"

#include "linux/proc.h"

enum {
	// Both are high guesses, for a virtual machine. A pause there takes 20 to 40 microseconds.
	PAUSE_NS = 60000,
	FAULT_NS = 2000,
	MAX_SAVED_PERIODS = 32,
	STAT_MINOR_FAULTS = 10, // in /proc/PID/stat, counting from 1
};

static void save(int64_t *saved_ns, int64_t more_ns, int64_t period_ns)
{
	*saved_ns = MIN(*saved_ns + more_ns, MAX_SAVED_PERIODS * period_ns);
}

void pause_cost_add(struct pause_cost *cost, int64_t period_ns, bool was_in_call)
{
	save(&cost->most_ns, PAUSE_NS, period_ns);
	if (was_in_call)
		save(&cost->own_ns, period_ns, period_ns);
}

void pause_cost_read_faults(struct pause_cost *cost, int64_t period_ns, uint32_t pid)
{
	uint64_t fields[STAT_MINOR_FAULTS + 1];
	if (!cost->most_ns || !proc_stat_fields(pid, fields, COUNT_OF(fields)))
		return;
	if (cost->fault_count && fields[STAT_MINOR_FAULTS] > cost->fault_count)
		save(&cost->own_ns, (int64_t)(fields[STAT_MINOR_FAULTS] - cost->fault_count) * FAULT_NS, period_ns);
	cost->fault_count = fields[STAT_MINOR_FAULTS];
}

int64_t pause_cost_take(struct pause_cost *cost, int64_t kernel_ns)
{
	int64_t taken_ns = MIN(MAX(kernel_ns - cost->own_ns, 0), cost->most_ns);
	cost->most_ns -= taken_ns;
	return taken_ns;
}

void pause_cost_see_shown(struct pause_cost *cost, int64_t kernel_ns)
{
	cost->own_ns -= MIN(cost->own_ns, kernel_ns);
}
