// Samples on FreeBSD with ptrace, which needs no kernel module.
//
// One thread that takes a SIGSTOP halts its whole process, so each tick sends one, and every stack that is
// wanted is taken during that stop. The signal goes to a running thread: a sleeping one would see its
// system call fail with EINTR, while those that are merely halted with it notice nothing.
#include "base/error.h"
#include "base/text.h"
#include "os/child.h"
#include "os/thread.h"
#include "process.h"
#include "sampler/sampler.h"
#include "threads.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/sysctl.h>
#include <sys/thr.h>
#include <sys/wait.h>
#include <unistd.h>

#define WHERE_IT_STOPPED ((caddr_t)1)
// A SIGSTOP is lost if its thread ends or the process gets a SIGCONT, so after this another is sent.
#define STOP_PATIENCE_NS (10 * NS_PER_MS)
// The kernel's PID_MAX. ptrace takes a higher number for a thread's id, and waitpid does not.
#define HIGHEST_PID 99999

struct tracee {
	pid_t pid;
	struct thread_list threads;
	struct code_map code;
	uint64_t stop_due_ns;   // until then, a stop is on its way
	bool awaits_first_stop; // which attaching and forking cause
	bool is_gone;
};

struct traced_thread {
	struct tracee *tracee;
	uint64_t cpu_ns;
	bool is_awake, is_on_cpu, is_wanted;
};

struct backend {
	const pc_recording *recording;
	struct sampler *sampler;
	VEC(struct tracee *) tracees;
	sigset_t child_signal, original_mask;
	bool is_leaving;
};

static struct listed_thread *find_listed(const struct tracee *tracee, uint64_t tid)
{
	vec_each (listed, &tracee->threads)
		if ((uint64_t)listed->tid == tid)
			return listed;
	return NULL;
}

// `change` is for the threads that are new to us.
static void refresh(struct backend *backend, struct tracee *tracee, enum pc_change change)
{
	thread_list_read(&tracee->threads, tracee->pid);
	vec_each (listed, &tracee->threads) {
		uint64_t tid = (uint64_t)listed->tid, cpu_ns = listed->cpu_ns;
		struct sampled_thread *sampled = sampler_find_thread(backend->sampler, tid);
		if (!sampled || sampled->pid != (uint64_t)tracee->pid)
			sampled = sampler_add_thread(backend->sampler, change, (uint64_t)tracee->pid, tid,
			                             NEW(struct traced_thread), change == PC_CHANGE_NAME ? cpu_ns : 0);
		struct traced_thread *thread = sampled->handle;
		thread->tracee = tracee;
		thread->cpu_ns = cpu_ns;
		if (!listed->is_stopped) { // which hides what it was doing
			thread->is_awake = listed->is_awake;
			thread->is_on_cpu = listed->is_on_cpu;
		}
		sampler_name_thread(backend->sampler, sampled, listed->name);
	}
}

static void announce(struct backend *backend, struct tracee *tracee, enum pc_change change)
{
	thread_list_read(&tracee->threads, tracee->pid);
	sampler_add_process(backend->sampler, change, (uint64_t)tracee->pid,
	                    tracee->threads.count ? tracee->threads.items->process_name : NULL, NULL);
	code_map_deinit(&tracee->code);
	// The thread that calls exec keeps its clock, and what it used before has been counted.
	refresh(backend, tracee, change == PC_CHANGE_START ? PC_CHANGE_START : PC_CHANGE_NAME);
}

static void add_tracee(struct backend *backend, pid_t pid, enum pc_change change)
{
	struct tracee *tracee = NEW(struct tracee);
	*tracee = (struct tracee){pid, .awaits_first_stop = true};
	vec_push(&backend->tracees, tracee);
	announce(backend, tracee, change);
}

static void signal_thread(struct tracee *tracee, lwpid_t tid)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns >= tracee->stop_due_ns && !tracee->awaits_first_stop &&
	    thr_kill2(tracee->pid, tid, SIGSTOP) == 0)
		tracee->stop_due_ns = now_ns + STOP_PATIENCE_NS;
}

static void take_stacks(struct backend *backend, struct tracee *tracee)
{
	refresh(backend, tracee, PC_CHANGE_START);
	vec_each (listed, &tracee->threads) {
		struct sampled_thread *sampled = sampler_find_thread(backend->sampler, (uint64_t)listed->tid);
		struct traced_thread *thread = sampled->handle;
		pc_walk walk;
		if (thread->is_wanted && process_read_registers(listed->tid, &walk))
			sampler_take_stack(backend->sampler, sampled, &walk, true);
		thread->is_wanted = false;
	}
}

// For a process gives the thread that reported the stop.
static struct ptrace_lwpinfo describe_stop(pid_t id)
{
	struct ptrace_lwpinfo info = {0};
	ptrace(PT_LWPINFO, id, (caddr_t)&info, sizeof info);
	return info;
}

// Returns the signal that the program should get, or 0 when the stop was the tracing's own. Every SIGSTOP
// counts as ours, since the kernel would not let it stop a traced program anyway.
static int handle_stop(struct backend *backend, struct tracee *tracee, int signal_number)
{
	struct ptrace_lwpinfo info = describe_stop(tracee->pid);
	bool is_first = tracee->awaits_first_stop;
	tracee->awaits_first_stop = false;
	int events = PTRACE_EXEC | PTRACE_FORK;
	if (is_first)
		ptrace(PT_SET_EVENT_MASK, tracee->pid, (caddr_t)&events, sizeof events);
	if (signal_number == SIGSTOP) {
		tracee->stop_due_ns = 0;
		if (!is_first && !backend->is_leaving)
			take_stacks(backend, tracee);
	} else if (signal_number == SIGTRAP && (info.pl_flags & PL_FLAG_FORKED)) {
		add_tracee(backend, info.pl_child_pid, PC_CHANGE_START);
	} else if (signal_number == SIGTRAP && (info.pl_flags & PL_FLAG_EXEC)) {
		announce(backend, tracee, PC_CHANGE_EXEC);
	} else {
		return signal_number;
	}
	return 0;
}

// Threads report one at a time. After a detach, a report that was still to come would turn into a real
// SIGTRAP or SIGSTOP, and a SIGSTOP that was still queued would stop the program for good.
static bool prepare_to_detach(struct tracee *tracee)
{
	lwpid_t reporter = describe_stop(tracee->pid).pl_lwpid;
	bool has_queued_stop = false;
	thread_list_read(&tracee->threads, tracee->pid);
	vec_each (listed, &tracee->threads) {
		struct ptrace_lwpinfo info = describe_stop(listed->tid);
		if (listed->tid != reporter && info.pl_event == PL_EVENT_SIGNAL) {
			tracee->stop_due_ns = clock_now_ns() + STOP_PATIENCE_NS;
			return false;
		}
		has_queued_stop |= sigismember(&info.pl_siglist, SIGSTOP) == 1;
	}
	if (has_queued_stop)
		kill(tracee->pid, SIGCONT); // which discards it
	return true;
}

static void handle_events(struct backend *backend, struct tracee *tracee)
{
	int status;
	pid_t found = waitpid(tracee->pid, &status, WNOHANG);
	if (found == 0 || (found < 0 && errno == EINTR))
		return;
	if (found > 0 && WIFSTOPPED(status)) {
		int signal_number = handle_stop(backend, tracee, WSTOPSIG(status));
		tracee->is_gone = backend->is_leaving && prepare_to_detach(tracee);
		ptrace(tracee->is_gone ? PT_DETACH : PT_CONTINUE, tracee->pid, WHERE_IT_STOPPED, signal_number);
		return;
	}
	if (found > 0)
		backend->recording->reaped(backend->recording, (uint64_t)tracee->pid,
		                           WIFEXITED(status) ? WEXITSTATUS(status)
		                                             : EXIT_SIGNAL_BASE + WTERMSIG(status));
	sampler_remove_process(backend->sampler, (uint64_t)tracee->pid);
	tracee->is_gone = true;
}

static void tracee_destroy(struct tracee *tracee)
{
	vec_deinit(&tracee->threads);
	code_map_deinit(&tracee->code);
	free(tracee);
}

// Returns false when another signal cut the sleep short.
static bool await_events(struct backend *backend, uint64_t timeout_ns)
{
	struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND), (long)(timeout_ns % NS_PER_SECOND)};
	bool was_interrupted = sigtimedwait(&backend->child_signal, NULL, &timeout) < 0 && errno == EINTR;
	// By index, since a fork adds one.
	for (size_t i = 0; i < backend->tracees.count; i++)
		if (!backend->tracees.items[i]->is_gone)
			handle_events(backend, backend->tracees.items[i]);
	return !was_interrupted;
}

static bool wait_and_refresh(void *self, uint64_t timeout_ns)
{
	struct backend *backend = self;
	bool goes_on = await_events(backend, timeout_ns);
	size_t kept = 0;
	vec_each (tracee, &backend->tracees) {
		if ((*tracee)->is_gone) {
			tracee_destroy(*tracee);
			goes_on = false;
		} else {
			refresh(backend, *tracee, PC_CHANGE_START);
			backend->tracees.items[kept++] = *tracee;
		}
	}
	backend->tracees.count = kept;
	return goes_on;
}

static struct thread_status inspect(void *self, struct sampled_thread *sampled, struct thread_status last)
{
	const struct traced_thread *thread = sampled->handle;
	if (!find_listed(thread->tracee, sampled->tid))
		return (struct thread_status){THREAD_GONE, last.cpu_ns};
	bool has_run = thread->is_on_cpu || thread->cpu_ns != last.cpu_ns;
	return (struct thread_status){!thread->is_awake ? THREAD_BLOCKED
	                              : has_run         ? THREAD_RUNNING
	                                                : THREAD_PREEMPTED,
	                              thread->cpu_ns};
}

static void request_stack(void *self, struct sampled_thread *sampled, bool is_blocked)
{
	struct traced_thread *thread = sampled->handle;
	thread->is_wanted = true;
	if (!is_blocked)
		signal_thread(thread->tracee, (lwpid_t)sampled->tid);
}

static size_t read_memory(void *self, struct sampled_thread *thread, uint64_t abs_addr, void *bytes,
                          size_t size)
{
	return process_read_memory((pid_t)thread->pid, abs_addr, bytes, size);
}

static bool update_mappings(void *self, struct sampled_thread *thread, const pc_frame *frames, size_t count,
                            bool is_stuck)
{
	struct tracee *tracee = ((struct traced_thread *)thread->handle)->tracee;
	return code_map_update(&tracee->code, tracee->pid, frames, count, is_stuck,
	                       ((struct backend *)self)->recording->sink);
}

static void release_thread(void *self, struct sampled_thread *thread)
{
	free(thread->handle);
}

static bool may_trace(void)
{
	int allowed = 1;
	size_t size = sizeof allowed;
	sysctlbyname("security.bsd.unprivileged_proc_debug", &allowed, &size, NULL, 0);
	return allowed || geteuid() == 0;
}

#define PERMISSION_REMEDY "sysctl security.bsd.unprivileged_proc_debug=1"

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	static const struct sampler_system system = {wait_and_refresh, inspect,         request_stack,
	                                             read_memory,      update_mappings, release_thread};
	struct backend *backend = self;
	if (recording->target == PC_TARGET_MACHINE)
		return fail(error,
		            "it cannot sample the whole machine; name processes with -p, or import pmcstat's output");
	if (!may_trace())
		return fail(error, "only root may trace here; run as root, or have root run " PERMISSION_REMEDY);
	*backend = (struct backend){recording, sampler_create(recording, &system, backend, "ptrace")};
	sigemptyset(&backend->child_signal);
	sigaddset(&backend->child_signal, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &backend->child_signal, &backend->original_mask);
	pc_note_event note = {
		PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0),
		"on FreeBSD a wait gets its stack only while another thread of its process runs; the "
		"others are under [too short to catch], however long they are"};
	if (recording->off_cpu)
		recording->sink->emit(recording->sink, &note.header);
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct backend *backend = self;
	int reason = pid > HIGHEST_PID ? ESRCH : ptrace(PT_ATTACH, (pid_t)pid, NULL, 0) == 0 ? 0 : errno;
	if (reason == ESRCH)
		return fail(error, "there is no process %" PRIu64 "; ps shows the ids", pid);
	if (reason == EBUSY)
		return fail(error, "process %" PRIu64 " is being traced already; detach its debugger", pid);
	if (reason == EINVAL)
		return fail(error, "process %" PRIu64 " is profcore itself or part of the kernel; give another", pid);
	if (reason)
		return fail(error, "cannot trace process %" PRIu64 ": %s; run as root", pid, strerror(reason));
	add_tracee(backend, (pid_t)pid,
	           backend->recording->target == PC_TARGET_LAUNCH ? PC_CHANGE_START : PC_CHANGE_NAME);
	return true;
}

static uint32_t poll(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct backend *backend = self;
	return sampler_poll(backend->sampler, timeout_ns);
}

static void set_paused(void *self, bool is_paused)
{
	struct backend *backend = self;
	sampler_set_paused(backend->sampler, is_paused);
}

// Only a stopped process can be detached, and one that is still traced dies with its tracer.
static bool ask_all_to_stop(struct backend *backend)
{
	bool any_left = false;
	vec_each (entry, &backend->tracees) {
		struct tracee *tracee = *entry;
		if (tracee->is_gone)
			continue;
		any_left = true;
		refresh(backend, tracee, PC_CHANGE_START);
		vec_each (listed, &tracee->threads)
			if (listed->is_awake || listed == vec_last(&tracee->threads))
				signal_thread(tracee, listed->tid);
	}
	return any_left;
}

static void stop(void *self)
{
	struct backend *backend = self;
	backend->is_leaving = true;
	while (ask_all_to_stop(backend))
		await_events(backend, 10 * NS_PER_MS);
	sampler_destroy(backend->sampler);
	vec_each (tracee, &backend->tracees)
		tracee_destroy(*tracee);
	vec_deinit(&backend->tracees);
	pthread_sigmask(SIG_SETMASK, &backend->original_mask, NULL);
}

static void examine_machine(void *self, pc_finding_fn *report, void *context)
{
	if (may_trace())
		report(context, PC_VERDICT_GOOD, "your own programs can be sampled, without kernel stacks", NULL);
	else
		report(context, PC_VERDICT_MISSING, "only root may trace programs", PERMISSION_REMEDY);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	*self = NEW(struct backend);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {sizeof backend, 0, start, attach, poll, set_paused, stop};
	static const pc_doctor doctor = {.size = sizeof doctor, .examine_machine = examine_machine};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT,
	                                 .name = "backend-ptrace",
	                                 .summary =
	                                     "Samples by stopping threads with ptrace; needs no kernel module",
	                                 .interfaces = interfaces,
	                                 .flags = PC_PLUGIN_DEFAULT,
	                                 .priority = 50,
	                                 .create = create,
	                                 .destroy = free};
	return &plugin;
}
