#include "processes.h"

#include "linux/proc.h"
#include <unistd.h>

// The fields of /proc/PID/stat, numbered as in proc(5).
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_USER_TICKS = 14,
	FIELD_KERNEL_TICKS,
	FIELD_CHILD_USER_TICKS,
	FIELD_CHILD_KERNEL_TICKS,
	FIELD_THREAD_COUNT = 20,
};

enum {
	FLAG_KERNEL_THREAD = 0x00200000
};

bool process_read(uint32_t pid, struct process *process)
{
	SCOPED(buffer) stat = {0};
	const char *at = proc_read(&stat, "/proc/%u/stat", pid) ? strrchr(buffer_text(&stat), ')') : NULL;
	// A main thread may end before the others, so a zombie has ended only if it is alone.
	bool is_zombie = at && text_starts_with(at, ") Z");
	uint64_t fields[FIELD_THREAD_COUNT + 1] = {0};
	for (size_t i = FIELD_STATE; i < COUNT_OF(fields); i++) {
		if (!at || !(at = strchr(at, ' ')))
			return false;
		at++;
		text_read_number(&at, 10, &fields[i]);
	}
	uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	*process = (struct process){
		.pid = pid,
		.parent_pid = (uint32_t)fields[FIELD_PARENT],
		.cpu_ns = (fields[FIELD_USER_TICKS] + fields[FIELD_KERNEL_TICKS]) * tick_ns,
		.child_cpu_ns = (fields[FIELD_CHILD_USER_TICKS] + fields[FIELD_CHILD_KERNEL_TICKS]) * tick_ns,
	};
	return !(fields[FIELD_FLAGS] & FLAG_KERNEL_THREAD) && !(is_zombie && fields[FIELD_THREAD_COUNT] <= 1);
}

bool process_is_named(uint32_t pid, const char *pattern)
{
	SCOPED(buffer) text = {0};
	if (proc_thread_name(pid, pid, &text) && text_matches(buffer_text(&text), pattern))
		return true;
	if (!proc_read(&text, "/proc/%u/cmdline", pid) || !*buffer_text(&text))
		return false;
	// A title that a process gave itself, such as "sshd: me@pts/0", is no path.
	bool is_title = strstr(text.data, ": ");
	return text_matches(text.data, pattern) ||
	       (!is_title && text_matches(text_file_name(text.data), pattern));
}

static void add_process(void *context, uint32_t pid)
{
	struct processes *processes = context;
	struct process process;
	if (pid != (uint32_t)getpid() && process_read(pid, &process))
		vec_push(processes, process);
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

void processes_init(struct processes *processes)
{
	*processes = (struct processes){0};
	proc_each_process(add_process, processes);
	vec_sort(processes, compare_pids);
}

void processes_deinit(struct processes *processes)
{
	vec_deinit(processes);
}

struct process *processes_find(const struct processes *processes, uint64_t pid)
{
	struct process key = {.pid = (uint32_t)pid};
	return processes->count ? bsearch(&key, processes->items, processes->count, sizeof key, compare_pids)
	                        : NULL;
}

bool processes_has_chosen_ancestor(const struct processes *processes, const struct process *process)
{
	// Bounded, since pids that are reused during the scan could make a loop.
	for (size_t i = 0; i < processes->count && (process = processes_find(processes, process->parent_pid));
	     i++)
		if (process->is_chosen)
			return true;
	return false;
}
