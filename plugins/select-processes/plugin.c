// What -p means: pids, names and --children. Without --children, it notes children that were busy.
#include "base/error.h"
#include "base/text.h"
#include "processes.h"
#include <profcore/profcore.h>

// /proc counts CPU time in steps of 10 ms, so one step proves nothing.
static const uint64_t least_busy_ns = 20 * NS_PER_MS;
static const uint64_t first_check_ns = 400 * NS_PER_MS;

struct selection {
	const pc_host *host;
	pc_sink *sink;
	struct processes chosen, left_out; // as they were at start_ns
	uint64_t start_ns, check_after_ns;
	bool has_noted;
};

static bool choose_by_name(struct processes *all, const char *pattern, pc_pid_fn *add, void *context,
                           pc_error *error)
{
	bool is_found = false;
	vec_each (process, all) {
		if (process_is_named(process->pid, pattern)) {
			is_found = process->is_chosen = true;
			add(context, process->pid);
		}
	}
	return is_found ||
	       fail(error, "no process is named %.200s; `ps -e` lists the names, and * and ? are wildcards",
	            pattern);
}

static bool select_processes(void *self, const char *const *wanted, size_t count, pc_pid_fn *add,
                             void *context, pc_error *error)
{
	struct selection *selection = self;
	const pc_host *host = selection->host;
	SCOPED(processes) all;
	processes_init(&all);
	selection->start_ns = host->now_ns(host);
	for (size_t i = 0; i < count; i++) {
		uint64_t pid;
		if (!text_to_number(wanted[i], 10, &pid)) {
			if (!choose_by_name(&all, wanted[i], add, context, error))
				return false;
			continue;
		}
		// The backend explains a pid that is not there.
		add(context, pid);
		struct process *process = processes_find(&all, pid);
		if (process)
			process->is_chosen = true;
	}
	vec_each (process, &all) {
		if (process->is_chosen)
			vec_push(&selection->chosen, *process);
		else if (!processes_has_chosen_ancestor(&all, process))
			continue;
		else if (host->option_number(host, "children"))
			add(context, process->pid);
		else
			vec_push(&selection->left_out, *process);
	}
	return true;
}

// Adds up the CPU time used since the start, and returns how many processes used any.
static size_t sum_cpu_time(const struct processes *processes, bool with_children, uint64_t *sum_ns)
{
	size_t busy_count = 0;
	vec_each (before, processes) {
		struct process now;
		if (!process_read(before->pid, &now))
			continue;
		uint64_t before_ns = before->cpu_ns + (with_children ? before->child_cpu_ns : 0);
		uint64_t now_ns = now.cpu_ns + (with_children ? now.child_cpu_ns : 0);
		*sum_ns += now_ns - MIN(before_ns, now_ns);
		busy_count += now_ns > before_ns;
	}
	return busy_count;
}

// 0 unless they did a notable part of the work.
static size_t count_busy_children(const struct selection *selection)
{
	uint64_t missed_ns = 0, recorded_ns = 0;
	size_t busy_count = sum_cpu_time(&selection->left_out, true, &missed_ns);
	if (missed_ns < least_busy_ns)
		return 0;
	sum_cpu_time(&selection->chosen, false, &recorded_ns);
	return missed_ns < recorded_ns / 20 ? 0 : busy_count;
}

static bool missed_work(void *self)
{
	const struct selection *selection = self;
	return selection->has_noted || count_busy_children(selection);
}

static void check_children(void *self)
{
	struct selection *selection = self;
	size_t busy_count = selection->has_noted ? 0 : count_busy_children(selection);
	if (!busy_count)
		return;
	AUTO_FREE char *text =
		text_format("%zu busy child process%s left out, as %s started before the recording; add --children",
	                busy_count, busy_count == 1 ? " was" : "es were", busy_count == 1 ? "it" : "they");
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), text, "unobserved"};
	selection->sink->emit(selection->sink, &note.header);
	selection->has_noted = true;
}

static bool start(void *self, const pc_recording *recording)
{
	struct selection *selection = self;
	selection->sink = recording->sink;
	selection->check_after_ns = first_check_ns;
	return selection->left_out.count;
}

// Not only at the end, when the children may be gone; and ever less often, as there may be thousands.
static void check_if_due(void *self)
{
	struct selection *selection = self;
	if (selection->host->now_ns(selection->host) - selection->start_ns < selection->check_after_ns)
		return;
	selection->check_after_ns *= 2;
	check_children(selection);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	*self = mem_copy(&(struct selection){host}, sizeof(struct selection));
	return true;
}

static void destroy(void *self)
{
	struct selection *selection = self;
	processes_deinit(&selection->chosen);
	processes_deinit(&selection->left_out);
	free(selection);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "children",
	     .help = "With -p, also attach to the descendants that exist already",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no",
	     .flag = "--children"},
	};
	static const pc_selector selector = {sizeof selector, .select = select_processes,
	                                     .missed_work = missed_work};
	static const pc_companion companion = {sizeof companion, .start = start, .poll = check_if_due,
	                                       .stop = check_children};
	static const pc_interface interfaces[] = {{PC_SELECTOR, &selector}, {PC_COMPANION, &companion}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "select-processes",
		.summary = "Finds the processes for -p by name, and their children",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
