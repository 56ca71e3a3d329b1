#include "capture.h"

#include "linux/proc.h"
#include <math.h>

// Code that has run may be freed soon after, and its names with it.
#define URGENT_ROUND_NS (8 * NS_PER_MS)
#define LATE_WAKING_NS NS_PER_MS
#define LONGEST_PAUSE_ROUND_NS (10 * NS_PER_MS)

// In /proc/PID/stat, counting from 1.
enum {
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
};

struct capturing_process {
	bool has_plan, has_key, is_urgent;
	struct capture_key key;
};

// A process and its forks have one key.
struct shared_order {
	size_t user_count;
	struct capture_order order; // whose is_urgent counts the urgent users
};

void captures_init(struct captures *captures, const pc_host *host, const pc_recording *recording,
                   struct emitter *emitter, struct live_stacks *live_stacks)
{
	*captures = (struct captures){.live_stacks = live_stacks, .pauses = {recording, emitter}};
	captures->needs = host->find_interface(host, PC_RUNTIME_NEEDS, 0, &captures->needs_self);
}

void captures_deinit(struct captures *captures)
{
	pauses_deinit(&captures->pauses);
	map_each (slot, &captures->processes)
		free(slot->pointer);
	map_deinit(&captures->processes);
	map_each (slot, &captures->orders)
		free(slot->pointer);
	map_deinit(&captures->orders);
}

static bool read_key(uint64_t pid, struct capture_key *key)
{
	uint64_t fields[STAT_START_STACK + 1];
	if (!proc_stat_fields((uint32_t)pid, fields, COUNT_OF(fields)))
		return false;
	*key = (struct capture_key){fields[STAT_START_STACK], fields[STAT_END_CODE]};
	return key->start_stack && key->end_code;
}

static uint64_t key_hash(const struct capture_key *key)
{
	return hash_mix(key->start_stack, key->end_code);
}

// `change` is 1 for a process that comes, and -1 for one that goes. `plan` is optional.
static void count_process(struct captures *captures, const struct capturing_process *process, int change,
                          const pc_capture_plan *plan)
{
	int urgent_change = process->is_urgent ? change : 0;
	captures->urgent_count += urgent_change;
	if (!process->has_key) {
		captures->urgent_without_key_count += urgent_change;
		return;
	}
	struct map_slot *slot = map_insert(&captures->orders, key_hash(&process->key));
	struct shared_order *shared = slot->pointer = slot->pointer ? slot->pointer : NEW(struct shared_order);
	shared->user_count += change;
	shared->order.is_urgent += urgent_change;
	if (plan)
		shared->order.plan = *plan;
	live_stacks_set_order(captures->live_stacks, &process->key, shared->user_count ? &shared->order : NULL);
	if (!shared->user_count) {
		free(shared);
		map_remove(&captures->orders, key_hash(&process->key));
	}
}

static void follow_need(void *context, const pc_runtime_need *need)
{
	struct captures *captures = context;
	AUTO_FREE struct capturing_process *before = map_pointer(&captures->processes, need->pid);
	if (need->has_ended) {
		map_remove(&captures->processes, need->pid);
	} else {
		struct capturing_process *process = NEW(struct capturing_process);
		map_insert(&captures->processes, need->pid)->pointer = process;
		process->has_plan = need->plan;
		process->is_urgent = need->is_urgent;
		process->has_key = captures->live_stacks && read_key(need->pid, &process->key);
		count_process(captures, process, 1, need->plan);
	}
	if (before)
		count_process(captures, before, -1, NULL);
}

void captures_update(struct captures *captures)
{
	if (captures->needs)
		captures->needs->changes(captures->needs_self, &captures->seen, follow_need, captures);
	pauses_run(&captures->pauses);
}

// A pause that is slow to come ends when its thread gets a CPU, often at the start of a request. A fixed time
// after that would always miss the request's first part. An exponential one favours no part.
static uint64_t vary(uint64_t mean_ns, uint64_t seed)
{
	return (uint64_t)((double)mean_ns * -log(((double)(hash_mix(0, seed) % 256) + 0.5) / 256));
}

// Urgent samples that are far apart each wake the reader. Those that are close are read together.
uint64_t captures_begin_round(struct captures *captures, bool heeds_doorbell)
{
	const struct emitter *emitter = captures->pauses.emitter;
	bool are_close = captures->saw_urgent_sample &&
	                 emitter->time_ns - captures->round_start_ns < URGENT_ROUND_NS + LATE_WAKING_NS;
	captures->saw_urgent_sample = false;
	captures->round_start_ns = emitter->time_ns;
	if (captures->processes.count && pauses_are_busy(&captures->pauses))
		return vary(MIN(NS_PER_SECOND / emitter->plan->rate_hz, LONGEST_PAUSE_ROUND_NS), emitter->time_ns);
	// A pause must come while the thread still does what was sampled.
	if (captures->processes.count && !captures->live_stacks)
		return URGENT_ROUND_NS;
	if (!captures->urgent_count)
		return UINT64_MAX;
	bool can_sleep = heeds_doorbell && !are_close && !captures->urgent_without_key_count &&
	                 live_stacks_await_urgent(captures->live_stacks);
	return can_sleep ? UINT64_MAX : URGENT_ROUND_NS;
}

static bool needs_pauses(const struct captures *captures, uint32_t pid)
{
	const struct capturing_process *process = map_pointer(&captures->processes, pid);
	return process && process->has_plan && !captures->live_stacks;
}

bool captures_take_sample(struct captures *captures, const struct perfrec_sample *sample)
{
	const struct capturing_process *process = map_pointer(&captures->processes, sample->origin.pid);
	captures->saw_urgent_sample |= process && process->is_urgent;
	return needs_pauses(captures, sample->origin.pid) && pauses_take_sample(&captures->pauses, sample);
}
