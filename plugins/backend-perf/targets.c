#include "recorder.h"

#include "os/file.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 // on every CPU that this backend is built for
#endif

enum {
	// A process may start threads for ever. After this many scans, new ones inherit the events anyway.
	MAX_THREAD_SCANS = 32,
	MAX_CGROUP_DEPTH = 32,
};

static bool explain(const struct recorder *recorder, int reason, uint32_t pid, pc_error *error)
{
	uint64_t owner;
	if (reason == ESRCH)
		return fail(error, "there is no process %u, or it has just ended; check the pid with ps", pid);
	if (reason == EMFILE || reason == ENFILE)
		return fail(error,
		            "process %u needs more files than may be open, several for each thread and CPU; raise "
		            "ulimit -n, or record the whole machine with -a",
		            pid);
	if ((reason == EACCES || reason == EPERM) && proc_status_number(pid, "Uid", 10, &owner) &&
	    owner != getuid())
		return fail(error, "process %u belongs to another user (uid %" PRIu64 "); run profcore with sudo",
		            pid, owner);
	if (reason == EACCES || reason == EPERM)
		return fail(error,
		            "no permission to record process %u, which has more privilege or is not dumpable; "
		            "run profcore with sudo",
		            pid);
	return fail(error, "cannot sample %s in process %u: %s; try --backend ptrace", recorder->plan.event->name,
	            pid, strerror(reason));
}

// Without pidfds, before Linux 5.3, the end is noticed a moment later.
static void watch(struct recorder *recorder, uint32_t pid)
{
	int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
	if (descriptor < 0)
		return;
	vec_push(&recorder->watched, recorder->watched.items[recorder->pidfd_count]);
	recorder->watched.items[recorder->pidfd_count++] = (struct pollfd){descriptor, POLLIN};
}

struct attachment {
	struct recorder *recorder;
	uint32_t pid;
	struct map tids;
	size_t opened_count;
	int reason;
};

static void attach_thread(void *context, uint32_t tid)
{
	struct attachment *attachment = context;
	if (attachment->reason || map_find(&attachment->tids, tid))
		return;
	int reason = streams_open_thread(&attachment->recorder->streams, tid);
	map_insert(&attachment->tids, tid)->number = !reason;
	attachment->opened_count += !reason;
	if (reason != ESRCH)
		attachment->reason = reason;
}

static bool attach_running(struct recorder *recorder, uint32_t pid, pc_error *error)
{
	struct attachment attachment = {recorder, pid};
	// A listing stops short at a thread that ends under it, so it takes two that show nothing new.
	for (size_t scans = 0, quiet_scans = 0; scans < MAX_THREAD_SCANS && quiet_scans < 2; scans++) {
		size_t seen = attachment.tids.count;
		proc_each_thread(pid, attach_thread, &attachment);
		quiet_scans = seen == attachment.tids.count ? quiet_scans + 1 : 0;
	}
	if (!attachment.opened_count && !attachment.reason)
		attachment.reason = ESRCH;
	map_each (slot, &attachment.tids) {
		struct task *task =
			!attachment.reason && slot->number ? tasks_get(&recorder->tasks, pid, (uint32_t)slot->key) : NULL;
		if (task)
			task->stream_tid = task->tid;
	}
	map_deinit(&attachment.tids);
	return !attachment.reason || explain(recorder, attachment.reason, pid, error);
}

// BPF passes on the samples of the process from now on, so nothing is opened for it.
static bool join_family(struct recorder *recorder, uint32_t pid, pc_error *error)
{
	records_read(recorder);
	uint64_t thread_count = 0;
	proc_status_number(pid, "Threads", 10, &thread_count);
	if (!thread_count || (thread_count == 1 && proc_thread_state(pid, pid) == 'Z'))
		return explain(recorder, ESRCH, pid, error);
	live_stacks_add_process(recorder->live_stacks, pid);
	tasks_get(&recorder->tasks, pid, pid);
	return true;
}

// The kernel takes the events away from a process whose exec gives it privilege.
static void warn_of_privilege(struct recorder *recorder)
{
	struct stat status;
	const char *program = recorder->recording->program;
	recorder->has_noted_privilege = program && stat(program, &status) == 0 &&
	                                ((status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
	                                 (status.st_mode & S_ISGID && status.st_gid != getegid()));
	if (recorder->has_noted_privilege)
		emitter_note_of_kind(
			&recorder->emitter, "unobserved",
			"%s changes user or group, and the kernel stops recording such a program. Use `sudo profcore`"
			" in its place, or `sudo profcore -a`.",
			program);
}

static bool attach_launched(struct recorder *recorder, uint32_t pid, pc_error *error)
{
	records_read(recorder);
	cpu_clocks_end_launch(&recorder->cpu_clocks);
	if (recorder->plan.follows_family) {
		live_stacks_add_process(recorder->live_stacks, pid);
	} else {
		if (streams_have_ended(&recorder->streams))
			streams_deinit(&recorder->streams); // those of earlier iterations
		int reason = streams_open_thread(&recorder->streams, pid);
		if (reason)
			return explain(recorder, reason, pid, error);
		warn_of_privilege(recorder);
	}
	cpu_clocks_launch(&recorder->cpu_clocks, tasks_add_launched(&recorder->tasks, pid));
	return true;
}

bool targets_attach(struct recorder *recorder, uint32_t pid, pc_error *error)
{
	uint64_t group = pid;
	if (recorder->plan.target == PC_TARGET_MACHINE) {
		watch(recorder, pid);
		return true;
	}
	if (recorder->plan.target == PC_TARGET_LAUNCH) {
		if (!attach_launched(recorder, pid, error))
			return false;
	} else {
		proc_status_number(pid, "Tgid", 10, &group); // a thread's id stands for its process
		if (map_find(&recorder->tasks.processes, group))
			return true;
		if (!(recorder->plan.follows_family ? join_family : attach_running)(recorder, (uint32_t)group, error))
			return false;
	}
	watch(recorder, (uint32_t)group);
	recorder->has_new_targets = true;
	return true;
}

// The caller frees the result. A name that is no folder is sought where systems mount their cgroups.
static char *find_cgroup(const char *name)
{
	static const char *const mounts[] = {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
	                                     "/sys/fs/cgroup", "."};
	for (size_t i = 0; i <= COUNT_OF(mounts); i++) {
		char *folder = i < COUNT_OF(mounts) ? text_format("%s/%s", mounts[i], name) : text_copy(name);
		AUTO_FREE char *members = path_join(folder, "cgroup.procs");
		if (file_is_regular(members))
			return folder;
		free(folder);
	}
	return NULL;
}

bool targets_open_machine(struct recorder *recorder, pc_error *error)
{
	const char *name =
		recorder->plan.follows_family ? NULL : recorder->host->option_text(recorder->host, "cgroup", 0);
	AUTO_FREE char *folder = name ? find_cgroup(name) : NULL;
	int cgroup = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (name && cgroup < 0)
		return fail(error, "there is no cgroup %s; give its folder, or its name as in /proc/PID/cgroup",
		            name);
	int reason = streams_open_machine(&recorder->streams, cgroup);
	if (cgroup >= 0)
		close(cgroup);
	recorder->has_new_targets = true;
	if (reason == EMFILE || reason == ENFILE)
		return fail(
			error,
			"too many files are open for perf events, which take several for each CPU; raise ulimit -n");
	if (reason && name)
		return fail(error, "cannot record the cgroup %s: %s; give one in the hierarchy that has perf_event",
		            folder, strerror(reason));
	return !reason ||
	       fail(error, "cannot record the whole machine: %s; run profcore with sudo", strerror(reason));
}

static void add_process(void *context, uint32_t pid)
{
	struct recorder *recorder = context;
	tasks_get(&recorder->tasks, pid, pid);
}

struct cgroup_walk {
	struct recorder *recorder;
	const char *folder;
	int depth;
};

static void add_cgroup(void *context, const char *name)
{
	const struct cgroup_walk *parent = context;
	AUTO_FREE char *folder = path_join(parent->folder, name);
	SCOPED(buffer) members = {0};
	if (parent->depth > MAX_CGROUP_DEPTH || !proc_read(&members, "%s/cgroup.procs", folder))
		return;
	const char *at = buffer_text(&members);
	for (uint64_t pid; text_read_number(&at, 10, &pid); at += *at == '\n')
		add_process(parent->recorder, (uint32_t)pid);
	folder_list(folder, add_cgroup, &(struct cgroup_walk){parent->recorder, folder, parent->depth + 1});
}

static void begin_if_asleep(void *context, struct task *task)
{
	struct recorder *recorder = context;
	char state = task->activity == ACTIVITY_UNKNOWN ? proc_thread_state(task->process->pid, task->tid) : 0;
	if (!state || !strchr("SDTtI", state))
		return;
	task->activity = ACTIVITY_BLOCKED;
	task->since_ns = recorder->emitter.time_ns;
	waits_begin(&recorder->waits, task);
}

void targets_find_sleepers(struct recorder *recorder)
{
	if (recorder->plan.target == PC_TARGET_MACHINE) {
		const char *name = recorder->host->option_text(recorder->host, "cgroup", 0);
		AUTO_FREE char *folder = name ? find_cgroup(name) : NULL;
		if (folder)
			add_cgroup(&(struct cgroup_walk){recorder, folder}, ".");
		else
			proc_each_process(add_process, recorder);
	}
	if (recorder->plan.target != PC_TARGET_LAUNCH)
		tasks_each(&recorder->tasks, begin_if_asleep, recorder);
}
