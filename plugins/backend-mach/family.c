#include "family.h"

#include "darwin/signature.h"
#include "os/thread.h"
#include <libproc.h>
#include <sys/sysctl.h>
#include <unistd.h>

#define SEARCH_INTERVAL_NS (20 * NS_PER_MS)
// Less may be no more than the moment between fork and exec, or a process's last.
#define WORTH_A_NOTE_NS (100 * NS_PER_MS)

enum {
	MOST_CHILDREN = 4096,
	MOST_NOTES = 8,
};

struct unreached {
	pid_t pid;
	bool is_launched;
	uint64_t first_seen_ns, last_seen_ns;
	char *path; // of its latest program
};

static bool describe_process(pid_t pid, struct kinfo_proc *info)
{
	int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
	size_t size = sizeof *info;
	// A missing process gives success and no bytes.
	return sysctl(name, COUNT_OF(name), info, &size, NULL, 0) == 0 && size && info->kp_proc.p_stat != SZOMB;
}

static bool is_translated(pid_t pid)
{
	struct kinfo_proc info;
	return describe_process(pid, &info) && (info.kp_proc.p_flag & P_TRANSLATED);
}

static struct process **find_process(const struct family *family, pid_t pid)
{
	vec_each (process, &family->processes)
		if ((*process)->pid == pid)
			return process;
	return NULL;
}

static struct unreached *find_unreached(const struct family *family, pid_t pid)
{
	vec_each (unreached, &family->unreached)
		if (unreached->pid == pid)
			return unreached;
	return NULL;
}

static void add_unreached(struct family *family, pid_t pid)
{
	uint64_t now_ns = clock_now_ns();
	if (!find_process(family, pid) && !find_unreached(family, pid))
		vec_push(&family->unreached, (struct unreached){pid, false, now_ns, now_ns});
}

static void remove_unreached(struct family *family, struct unreached *unreached)
{
	free(unreached->path);
	*unreached = family->unreached.items[--family->unreached.count];
}

static void remove_process(struct family *family, struct process **process)
{
	sampler_remove_process(family->sampler, (uint64_t)(*process)->pid);
	process_destroy(*process);
	*process = family->processes.items[--family->processes.count];
}

static void note_missing(struct family *family, const char *path, const char *reason)
{
	size_t count = family->noted.texts.count;
	if (count > MOST_NOTES || text_table_add(&family->noted, path) < count)
		return;
	AUTO_FREE char *text = count < MOST_NOTES
	                           ? text_format("%s was not recorded: %s", text_file_name(path), reason)
	                           : text_copy("More programs than these were not recorded");
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, clock_now_ns()), text};
	family->recording->sink->emit(family->recording->sink, &note.header);
}

static void note_unreached(struct family *family, const struct unreached *unreached)
{
	const char *path = unreached->is_launched ? family->recording->program : unreached->path;
	AUTO_FREE char *refusal = path ? program_refusal(path, HOST_ARCH_NAME) : NULL;
	if (refusal)
		note_missing(family, path, refusal);
	else if (path && (unreached->is_launched ||
	                  unreached->last_seen_ns - unreached->first_seen_ns >= WORTH_A_NOTE_NS))
		note_missing(
			family, path,
			"it is setuid or sandboxed, was started without DYLD_INSERT_LIBRARIES, or forked without an "
			"exec; run `profcore setup`, and attach to it with -p");
}

void family_add(struct family *family, pid_t pid, task_t task, uint32_t change)
{
	struct unreached *unreached = find_unreached(family, pid);
	if (unreached)
		remove_unreached(family, unreached);
	struct process **known = find_process(family, pid);
	bool is_same = known && (*known)->task == task;
	if (known && !is_same)
		remove_process(family, known);
	// Its registers and stack are those of the translation, which nothing here can name.
	bool is_rosetta = is_translated(pid);
	if (is_rosetta)
		note_missing(family, "An x86-64 program", "it runs under Rosetta; profile its arm64 build");
	if (is_same || is_rosetta)
		mach_port_deallocate(mach_task_self(), task);
	else
		vec_push(&family->processes,
		         process_create(family->sampler, family->recording->sink, pid, task, change));
}

bool family_attach(struct family *family, pid_t pid, pc_error *error)
{
	struct kinfo_proc info;
	task_t task;
	if (pid == getpid())
		return fail(error, "profcore cannot pause itself; give another process");
	if (!describe_process(pid, &info))
		return fail(error, "there is no process %d", pid);
	if (info.kp_proc.p_flag & P_TRANSLATED)
		return fail(error, "process %d runs under Rosetta; profile its arm64 build", pid);
	if (task_for_pid(mach_task_self(), pid, &task) == KERN_SUCCESS && MACH_PORT_VALID(task)) {
		family_add(family, pid, task, PC_CHANGE_NAME);
		return true;
	}
	if (geteuid() && info.kp_eproc.e_ucred.cr_uid != geteuid())
		return fail(error, "process %d belongs to another user; run profcore with sudo", pid);
	return fail(
		error,
		"macOS refused access to process %d; run `profcore setup` or use sudo. Programs of macOS itself, "
		"and hardened ones without the get-task-allow entitlement, cannot be attached to at all",
		pid);
}

void family_expect(struct family *family, pid_t pid)
{
	add_unreached(family, pid);
	struct unreached *unreached = find_unreached(family, pid);
	if (unreached)
		unreached->is_launched = true;
}

static void find_children(struct family *family, pid_t parent)
{
	pid_t children[MOST_CHILDREN];
	int size = proc_listpids(PROC_PPID_ONLY, (uint32_t)parent, children, sizeof children);
	for (int i = 0; i < size / (int)sizeof *children; i++)
		if (children[i] > 0 && children[i] != getpid())
			add_unreached(family, children[i]);
}

// Asking for a task may put up a password dialog, so it is done only for a user who has asked to attach.
static bool may_ask_for_tasks(const struct family *family)
{
	return geteuid() == 0 || family->recording->target == PC_TARGET_PROCESSES;
}

static void visit_unreached(struct family *family, struct unreached *unreached)
{
	struct kinfo_proc info;
	if (!describe_process(unreached->pid, &info)) {
		note_unreached(family, unreached);
		remove_unreached(family, unreached);
		return;
	}
	unreached->last_seen_ns = clock_now_ns();
	char path[PROC_PIDPATHINFO_MAXSIZE];
	if (proc_pidpath(unreached->pid, path, sizeof path) <= 0 || text_equal(unreached->path, path))
		return;
	free(unreached->path);
	unreached->path = text_copy(path);
	task_t task;
	if (may_ask_for_tasks(family) && !unreached->is_launched && !(info.kp_proc.p_flag & P_TRANSLATED) &&
	    task_for_pid(mach_task_self(), unreached->pid, &task) == KERN_SUCCESS && MACH_PORT_VALID(task))
		family_add(family, unreached->pid, task, PC_CHANGE_START);
}

void family_update(struct family *family)
{
	// Backwards, since the last takes the place of one that is removed.
	for (size_t i = family->processes.count; i-- > 0;) {
		struct process **process = &family->processes.items[i];
		pid_t pid = (*process)->pid;
		if (!process_find_threads(*process, PC_CHANGE_START)) {
			remove_process(family, process);
			add_unreached(family, pid); // after an exec it lives on
		}
	}
	if (clock_now_ns() < family->next_search_ns)
		return;
	vec_each (process, &family->processes)
		find_children(family, (*process)->pid);
	for (size_t i = family->unreached.count; i-- > 0;)
		find_children(family, family->unreached.items[i].pid);
	for (size_t i = family->unreached.count; i-- > 0;)
		visit_unreached(family, &family->unreached.items[i]);
	family->next_search_ns = clock_now_ns() + SEARCH_INTERVAL_NS;
}

bool family_is_empty(const struct family *family)
{
	return !family->processes.count && !family->unreached.count;
}

void family_deinit(struct family *family)
{
	vec_each (unreached, &family->unreached) {
		note_unreached(family, unreached);
		free(unreached->path);
	}
	sampler_destroy(family->sampler);
	vec_each (process, &family->processes)
		process_destroy(*process);
	vec_deinit(&family->processes);
	vec_deinit(&family->unreached);
	text_table_deinit(&family->noted);
	*family = (struct family){0};
}
