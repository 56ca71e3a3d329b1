#include "tracer.h"

#include "linux/proc.h"
#include "os/child.h"
#include "os/job.h"
#include "os/thread.h"
#include "permission.h"
#include "tracee/memory.h"
#include "tracees.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
	TRACE_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
	                PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
	CALL_STOP_SIGNAL = SIGTRAP | 0x80,
};

struct tracer {
	const pc_recording *recording;
	struct tracees tracees;
	struct code_files *files;
	struct map unsettled; // the tids that must not be let go yet: a stop is due, or a repair under way
	struct map timed;     // the threads whose repair has a deadline, by tid
	pc_frame worker_frame;
	pid_t launched;
	bool is_launch_held; // before its exec, it runs profcore's own code and is not sampled
	bool was_suspended;  // just now, so a report of the program's stop is out of date
	bool is_leaving, has_more_reports;
};

static pid_t tid_of(const struct sampled_thread *thread)
{
	return (pid_t)thread->tid;
}

static void release(void *self, struct sampled_thread *thread)
{
	struct tracer *tracer = self;
	map_remove(&tracer->unsettled, thread->tid);
	map_remove(&tracer->timed, thread->tid);
	tracees_release(&tracer->tracees, thread);
}

// A new thread's first stop may come before its parent's, so each is taken in when it first stops.
static struct sampled_thread *adopt(struct tracer *tracer, pid_t tid)
{
	uint64_t pid;
	if ((tid == tracer->launched && tracer->is_launch_held) ||
	    !proc_status_number((uint32_t)tid, "Tgid", 10, &pid))
		return NULL;
	if (!map_find(&tracer->tracees.processes, pid))
		tracees_announce_process(&tracer->tracees, PC_CHANGE_START, (uint32_t)pid);
	return tracees_add(&tracer->tracees, PC_CHANGE_START, (uint32_t)pid, (uint32_t)tid, false);
}

static bool scan_mappings(struct tracer *tracer, const struct sampled_thread *thread)
{
	struct process *process = ((struct tracee *)thread->handle)->process;
	return mappings_scan(&process->mappings, process->pid, (uint32_t)thread->tid, tracer->files,
	                     tracer->recording->sink);
}

static void sample_stopped(struct tracer *tracer, struct sampled_thread *thread,
                           const struct user_regs_struct *registers)
{
	pc_walk walk;
	cpu_fill_walk(registers, &walk);
	walk.thread_pointer = ((struct tracee *)thread->handle)->thread_pointer;
	sampler_take_stack(tracer->tracees.sampler, thread, &walk, true);
}

static bool is_stop_signal(int signal_number)
{
	return signal_number == SIGSTOP || signal_number == SIGTSTP || signal_number == SIGTTIN ||
	       signal_number == SIGTTOU;
}

// Any stop answers an interruption, whatever its own reason.
static void serve_stop(struct tracer *tracer, struct sampled_thread *thread, int event, int signal_number)
{
	struct tracee *tracee = thread->handle;
	struct user_regs_struct registers;
	pid_t tid = tid_of(thread);
	bool was_interrupted = tracee->is_interrupted, wants_sample = tracee->wants_sample;
	tracee->is_interrupted = tracee->wants_sample = false;
	tracee->is_job_stopped = event == PTRACE_EVENT_STOP && is_stop_signal(signal_number);
	map_remove(&tracer->unsettled, thread->tid);
	map_remove(&tracer->timed, thread->tid);
	if (!cpu_read(tid, &registers))
		return;
	if (was_interrupted || !tracee->thread_pointer)
		tracee->thread_pointer = cpu_thread_pointer(tid, &registers);
	if (wants_sample && !tracer->is_leaving)
		sample_stopped(tracer, thread, &registers);
	if (!event && signal_number != CALL_STOP_SIGNAL)
		tracee->repair.asleep_since_ns = tracees_asleep_since(&tracer->tracees, thread);
	if (signal_number == CALL_STOP_SIGNAL)
		repair_at_call_stop(&tracee->repair, tid, &registers, was_interrupted);
	else if (event == PTRACE_EVENT_STOP && !tracee->is_job_stopped)
		repair_at_our_stop(&tracee->repair, tid, &registers);
	else if (!event)
		repair_at_signal(&tracee->repair, tid, &registers, signal_number);
	if (tracer->is_leaving && tracee->repair.stage == REPAIR_REWOUND && repair_needs_tracer(&tracee->repair))
		repair_abandon(&tracee->repair, tid, &registers);
	if (repair_needs_tracer(&tracee->repair))
		map_insert(&tracer->unsettled, thread->tid);
	if (tracee->repair.stage == REPAIR_IN_PIECE && tracee->repair.deadline_ns)
		map_insert(&tracer->timed, thread->tid)->pointer = thread;
}

static void handle_stop(struct tracer *tracer, pid_t tid, int event, int signal_number)
{
	struct sampled_thread *thread = sampler_find_thread(tracer->tracees.sampler, (uint64_t)tid);
	if (event == PTRACE_EVENT_EXEC) {
		unsigned long former_tid = (unsigned long)tid;
		ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former_tid);
		tracer->is_launch_held &= tid != tracer->launched;
		thread = tracees_see_exec(&tracer->tracees, (uint32_t)tid, former_tid);
		note_lost_privilege(tracer->recording->sink, (uint32_t)tid);
	} else if (event == PTRACE_EVENT_EXIT && thread) {
		if (thread->tid == thread->pid)
			scan_mappings(tracer, thread);
		map_remove(&tracer->unsettled, thread->tid);
		map_remove(&tracer->timed, thread->tid);
		tracees_see_exit(&tracer->tracees, thread);
		thread = NULL;
	} else if (event != PTRACE_EVENT_EXIT && (thread = thread ? thread : adopt(tracer, tid))) {
		serve_stop(tracer, thread, event, signal_number);
	}
	const struct tracee *tracee = thread ? thread->handle : NULL;
	bool watches_calls = tracee && (cpu_must_watch_calls || tracee->repair.stage != REPAIR_NONE);
	uintptr_t delivered = !event && signal_number != CALL_STOP_SIGNAL ? (uintptr_t)signal_number : 0;
	// A job that was stopped stays so, until a SIGCONT brings it back here.
	if (tracee && tracee->is_job_stopped) {
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
		if (tid == tracer->launched && !tracer->was_suspended)
			job_suspend_with((uint64_t)tid);
	} else {
		ptrace(watches_calls ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (void *)delivered);
	}
}

// An ended thread's clock can be read only until its report is taken.
static pid_t take_report(struct tracer *tracer, int *status)
{
	if (!tracer->tracees.exiting_count)
		return waitpid(-1, status, __WALL | WNOHANG);
	siginfo_t info = {0};
	if (waitid(P_ALL, 0, &info, WEXITED | __WALL | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
		return 0;
	struct sampled_thread *thread = sampler_find_thread(tracer->tracees.sampler, (uint64_t)info.si_pid);
	if (thread && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
		tracees_end(&tracer->tracees, thread);
	pid_t tid = waitpid(info.si_pid, status, __WALL | WNOHANG);
	tracer->has_more_reports |= tid <= 0;
	return tid;
}

// Returns false once the launched program has ended.
static bool handle_reports(struct tracer *tracer)
{
	// A bound, so that a storm of signals cannot starve the ticks.
	enum {
		MOST_REPORTS = 256
	};
	int status;
	for (pid_t tid, count = 0; count < MOST_REPORTS && (tid = take_report(tracer, &status)) > 0; count++) {
		tracer->has_more_reports = count == MOST_REPORTS - 1;
		if (WIFSTOPPED(status)) {
			handle_stop(tracer, tid, status >> 16, WSTOPSIG(status));
			continue;
		}
		struct sampled_thread *thread = sampler_find_thread(tracer->tracees.sampler, (uint64_t)tid);
		if (thread)
			tracees_end(&tracer->tracees, thread);
		if (tid == tracer->launched) {
			tracer->recording->reaped(tracer->recording, (uint64_t)tid,
			                          WIFEXITED(status) ? WEXITSTATUS(status)
			                                            : EXIT_SIGNAL_BASE + WTERMSIG(status));
			return false;
		}
	}
	return true;
}

// A launched program needs us in order to hear of Ctrl+Z, so we stop only once it has.
sigset_t tracer_awaited_signals(const pc_recording *recording)
{
	sigset_t awaited;
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	if (recording->target == PC_TARGET_LAUNCH)
		sigaddset(&awaited, SIGTSTP);
	return awaited;
}

static bool interrupt(struct tracer *tracer, struct sampled_thread *thread)
{
	struct tracee *tracee = thread->handle;
	if (!tracee->is_interrupted && ptrace(PTRACE_INTERRUPT, tid_of(thread), NULL, NULL) == 0) {
		tracee->is_interrupted = true;
		map_insert(&tracer->unsettled, thread->tid);
	}
	return tracee->is_interrupted;
}

// Ends the repaired calls whose time is up, and returns how long the next one has left.
static uint64_t keep_deadlines(struct tracer *tracer)
{
	uint64_t least_ns = UINT64_MAX;
	map_each (slot, &tracer->timed) {
		struct sampled_thread *thread = slot->pointer;
		uint64_t deadline_ns = ((struct tracee *)thread->handle)->repair.deadline_ns, now_ns = clock_now_ns();
		if (now_ns >= deadline_ns)
			interrupt(tracer, thread);
		else
			least_ns = MIN(least_ns, deadline_ns - now_ns);
	}
	return least_ns;
}

static bool wait_for_reports(void *self, uint64_t timeout_ns)
{
	struct tracer *tracer = self;
	sigset_t awaited = tracer_awaited_signals(tracer->recording);
	siginfo_t info;
	uint64_t until_deadline_ns = keep_deadlines(tracer);
	timeout_ns = MIN(timeout_ns, until_deadline_ns);
	struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND), (long)(timeout_ns % NS_PER_SECOND)};
	tracer->was_suspended = !tracer->has_more_reports && sigtimedwait(&awaited, &info, &timeout) == SIGTSTP &&
	                        info.si_code != SI_KERNEL &&
	                        !map_find(&tracer->tracees.processes, (uint64_t)info.si_pid);
	if (tracer->was_suspended)
		job_suspend();
	tracer->has_more_reports = false;
	return handle_reports(tracer);
}

static struct thread_status inspect(void *self, struct sampled_thread *thread, struct thread_status last)
{
	return tracees_inspect(&((struct tracer *)self)->tracees, thread, last);
}

// A sleeping thread is read as it lies. Stopping it would restart its call, and so its timeout.
static void request_stack(void *self, struct sampled_thread *thread, bool is_blocked)
{
	struct tracer *tracer = self;
	struct tracee *tracee = thread->handle;
	pc_walk walk;
	if (tracee->is_worker) {
		sampler_take_label(tracer->tracees.sampler, thread, tracer->worker_frame);
	} else if (!is_blocked) {
		tracee->wants_sample = interrupt(tracer, thread);
	} else if (thread_read_sleep(thread->pid, thread->tid, &tracer->tracees.scratch, &walk)) {
		walk.thread_pointer = tracee->thread_pointer;
		sampler_take_stack(tracer->tracees.sampler, thread, &walk, false);
	}
}

static size_t read_memory(void *self, struct sampled_thread *thread, uint64_t abs_addr, void *bytes,
                          size_t size)
{
	return memory_read(tid_of(thread), abs_addr, bytes, size);
}

static bool update_mappings(void *self, struct sampled_thread *thread, const pc_frame *frames, size_t count,
                            bool is_stuck)
{
	const struct process *process = ((struct tracee *)thread->handle)->process;
	return !mappings_hold(&process->mappings, (uint32_t)thread->tid, frames, count, is_stuck) &&
	       scan_mappings(self, thread);
}

struct tracer *tracer_create(const pc_recording *recording)
{
	static const struct sampler_system system = {wait_for_reports, inspect,         request_stack,
	                                             read_memory,      update_mappings, release};
	struct tracer *tracer = NEW(struct tracer);
	tracer->recording = recording;
	tracer->files = code_files_create();
	tracer->tracees.sampler =
		sampler_create(recording, &system, tracer, "ptrace, pausing each running thread");
	tracer->worker_frame = pc_named_frame(recording->sink, "[kernel worker]", PC_CATEGORY_OTHER);
	return tracer;
}

struct attachment {
	struct tracer *tracer;
	uint32_t pid;
	size_t fresh_count;
	int refusal;
};

static void seize(void *context, uint32_t tid)
{
	struct attachment *attachment = context;
	struct tracer *tracer = attachment->tracer;
	if (sampler_find_thread(tracer->tracees.sampler, tid) ||
	    tracees_add_worker(&tracer->tracees, PC_CHANGE_NAME, attachment->pid, tid))
		return;
	// This also fails for a thread that has just ended, or that a traced one has just started.
	if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, (void *)TRACE_OPTIONS) != 0) {
		attachment->refusal = errno;
		return;
	}
	if (!map_find(&tracer->tracees.processes, attachment->pid))
		tracees_announce_process(&tracer->tracees, PC_CHANGE_NAME, attachment->pid);
	tracees_add(&tracer->tracees, PC_CHANGE_NAME, attachment->pid, tid, true);
	attachment->fresh_count++;
}

static bool seize_launched(struct tracer *tracer, uint64_t pid, pc_error *error)
{
	tracer->launched = (pid_t)pid;
	tracer->is_launch_held = ptrace(PTRACE_SEIZE, tracer->launched, NULL, (void *)TRACE_OPTIONS) == 0;
	if (!tracer->is_launch_held)
		explain_refusal(pid, errno, error);
	return tracer->is_launch_held;
}

bool tracer_attach(struct tracer *tracer, uint64_t pid, pc_error *error)
{
	if (tracer->recording->target == PC_TARGET_LAUNCH)
		return seize_launched(tracer, pid, error);
	proc_status_number((uint32_t)pid, "Tgid", 10, &pid);
	struct attachment attachment = {tracer, (uint32_t)pid, .refusal = ESRCH};
	// Until a pass finds no new thread. Those that traced ones start come to us by themselves.
	do {
		attachment.fresh_count = 0;
		proc_each_thread(attachment.pid, seize, &attachment);
	} while (attachment.fresh_count);
	if (map_find(&tracer->tracees.processes, pid))
		return true;
	explain_refusal(pid, attachment.refusal, error);
	return false;
}

uint32_t tracer_poll(struct tracer *tracer, uint64_t timeout_ns)
{
	return sampler_poll(tracer->tracees.sampler, timeout_ns);
}

void tracer_set_paused(struct tracer *tracer, bool is_paused)
{
	sampler_set_paused(tracer->tracees.sampler, is_paused);
}

static void await_settled(struct tracer *tracer, uint64_t patience_ns)
{
	for (uint64_t end_ns = clock_now_ns() + patience_ns; tracer->unsettled.count && clock_now_ns() < end_ns;)
		wait_for_reports(tracer, 10 * NS_PER_MS);
}

void tracer_destroy(struct tracer *tracer)
{
	// A write whose rest waits for a slow reader gets a moment, and then returns what it has moved.
	await_settled(tracer, NS_PER_SECOND / 4);
	tracer->is_leaving = true;
	for (uint64_t end_ns = clock_now_ns() + 5 * NS_PER_SECOND;
	     tracer->unsettled.count && clock_now_ns() < end_ns;) {
		VEC(uint64_t) tids = {0};
		map_each (slot, &tracer->unsettled)
			vec_push(&tids, slot->key);
		vec_each (tid, &tids)
			interrupt(tracer, sampler_find_thread(tracer->tracees.sampler, *tid));
		vec_deinit(&tids);
		await_settled(tracer, 10 * NS_PER_MS);
	}
	sampler_destroy(tracer->tracees.sampler);
	code_files_destroy(tracer->files);
	map_deinit(&tracer->tracees.processes);
	map_deinit(&tracer->unsettled);
	map_deinit(&tracer->timed);
	buffer_deinit(&tracer->tracees.scratch);
	free(tracer);
}
