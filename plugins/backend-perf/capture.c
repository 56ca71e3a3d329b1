#include "capture.h"

#include "linux/proc.h"

// Code that has run may be freed soon after, and its names with it.
#define RUNTIME_ROUND_NS (8 * NS_PER_MS)
#define LONGEST_PAUSE_ROUND_NS (10 * NS_PER_MS)

// In /proc/PID/stat, counting from 1.
enum {
	NAME_FIELD = 2,
	END_CODE_FIELD = 27,
};

struct capturing_process {
	bool has_plan, has_key;
	struct capture_key key;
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
	map_deinit(&captures->key_uses);
}

static bool read_key(uint64_t pid, struct capture_key *key)
{
	SCOPED(buffer) line = {0};
	proc_read(&line, "/proc/%" PRIu64 "/stat", pid);
	const char *at = strrchr(buffer_text(&line), ')');
	for (int field = NAME_FIELD; at && field < END_CODE_FIELD; field++)
		at = (at = strchr(at, ' ')) ? at + 1 : NULL;
	uint64_t end_code, start_stack;
	if (!at || !text_read_number(&at, 10, &end_code) || *at++ != ' ' ||
	    !text_read_number(&at, 10, &start_stack))
		return false;
	*key = (struct capture_key){start_stack, end_code};
	return start_stack;
}

static uint64_t key_hash(const struct capture_key *key)
{
	return hash_mix(key->start_stack, key->end_code);
}

static void forget_process(struct captures *captures, struct capturing_process *process)
{
	if (process && process->has_key &&
	    --map_insert(&captures->key_uses, key_hash(&process->key))->number == 0) {
		map_remove(&captures->key_uses, key_hash(&process->key));
		live_stacks_set_plan(captures->live_stacks, &process->key, NULL);
	}
	free(process);
}

static void follow_need(void *context, const pc_runtime_need *need)
{
	struct captures *captures = context;
	struct capturing_process *before = map_pointer(&captures->processes, need->pid);
	if (need->has_ended) {
		map_remove(&captures->processes, need->pid);
	} else {
		struct capturing_process *process = NEW(struct capturing_process);
		map_insert(&captures->processes, need->pid)->pointer = process;
		process->has_plan = need->plan;
		process->has_key = need->plan && captures->live_stacks && read_key(need->pid, &process->key);
		if (process->has_key) {
			map_insert(&captures->key_uses, key_hash(&process->key))->number++;
			live_stacks_set_plan(captures->live_stacks, &process->key, need->plan);
		}
	}
	forget_process(captures, before);
}

void captures_update(struct captures *captures)
{
	if (captures->needs)
		captures->needs->changes(captures->needs_self, &captures->seen, follow_need, captures);
	pauses_run(&captures->pauses);
}

uint64_t captures_round_ns(const struct captures *captures)
{
	if (!captures->processes.count)
		return UINT64_MAX;
	uint64_t period_ns = NS_PER_SECOND / captures->pauses.emitter->plan->rate_hz;
	return pauses_are_busy(&captures->pauses) ? MIN(period_ns, LONGEST_PAUSE_ROUND_NS)
	                                          : MAX(period_ns, RUNTIME_ROUND_NS);
}

static bool needs_pauses(const struct captures *captures, uint32_t pid)
{
	const struct capturing_process *process = map_pointer(&captures->processes, pid);
	return process && process->has_plan && !captures->live_stacks;
}

bool captures_take_sample(struct captures *captures, const struct perfrec_sample *sample)
{
	return needs_pauses(captures, sample->origin.pid) && pauses_take_sample(&captures->pauses, sample);
}
