#include "targets.h"

#include "base/text.h"

static void add_pid(void *context, uint64_t pid)
{
	struct targets *targets = context;
	vec_each (known, &targets->pids)
		if (*known == pid)
			return;
	vec_push(&targets->pids, pid);
}

static bool find_pids(struct targets *targets, const texts *wanted, const instances *selectors,
                      pc_error *error)
{
	vec_each (text, wanted) {
		uint64_t pid;
		bool is_name = (*text)[strspn(*text, "-0123456789")];
		if (is_name && !selectors->count)
			return fail(error, "%.200s is not a pid, and no plugin here finds processes by name", *text);
		if (!is_name && (!text_to_number(*text, 10, &pid) || !pid || pid > INT32_MAX))
			return fail(error, "-p: bad value \"%.200s\" for pid: expected at least 1 and at most %d", *text,
			            INT32_MAX);
		if (!is_name)
			add_pid(targets, pid);
	}
	targets->numbered_count = targets->pids.count;
	struct instance *selector = selectors->count ? selectors->items[0] : NULL;
	return !selector || (instance_start(selector, error) &&
	                     selector->call->selector.select(selector->self, wanted->items, wanted->count,
	                                                     add_pid, targets, error));
}

bool targets_init(struct targets *targets, const struct record_plan *plan, const instances *selectors,
                  bool has_command, pc_error *error)
{
	// What is on the command line wins over an INI's `pid` or `all`, as any flag would.
	enum origin latest = has_command ? ORIGIN_COMMAND_LINE : MAX(plan->processes_origin, plan->all_origin);
	bool has_pids = plan->processes_origin == latest, has_all = plan->all_origin == latest;
	if (latest == ORIGIN_DEFAULT)
		return fail(error, "nothing to record: give a command, -p PID or -a; see profcore --help");
	if (has_command + has_pids + has_all > 1)
		return fail(error,
		            "give only one of a command, -p and -a; --duration limits a recording without a command");
	targets->kind = has_command ? PC_TARGET_LAUNCH : has_pids ? PC_TARGET_PROCESSES : PC_TARGET_MACHINE;
	return !has_pids || find_pids(targets, &plan->processes, selectors, error);
}

void targets_deinit(struct targets *targets)
{
	vec_deinit(&targets->pids);
}
