#include "tracer.h"

#include "linux/proc.h"
#include "mappings.h"
#include "os/child.h"
#include "os/job.h"
#include "os/thread.h"
#include "permission.h"
#include "sampler/sampler.h"
#include "tracee/memory.h"
#include "tracee/repair.h"
#include "tracee/thread_files.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
	TRACE_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
	                PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD,
	CALL_STOP_SIGNAL = SIGTRAP | 0x80,
};

struct process {
	uint32_t pid;
	size_t thread_count;
	struct mappings mappings;
};

struct tracee {
	struct process *process;
	struct repair repair;
	struct thread_clock clock_at_stop, clock_seen;
	uint64_t thread_pointer; // as of its last stop, since /proc does not show a sleeping thread's
	bool is_job_stopped;
	bool is_interrupted; // we asked for a stop that has not come yet
};

struct tracer {
	const pc_recording *recording;
	struct sampler *sampler;
	struct code_files *files;
	struct map processes;
	struct map unsettled; // the tids that must not be let go yet: a stop is due, or a repair under way
	struct buffer scratch;
	pid_t launched;
	bool is_launch_held; // before its exec, it runs profcore's own code and is not sampled
	bool was_suspended;  // just now, so a report of the program's stop is out of date
	bool is_leaving, has_more_reports;
};

static pid_t tid_of(const struct sampled_thread *thread)
{
	return (pid_t)thread->tid;
}

static void announce_process(struct tracer *tracer, uint32_t change, uint32_t pid)
{
	SCOPED(buffer) name = {0};
	SCOPED(buffer) arguments = {0};
	proc_thread_name(pid, pid, &name);
	proc_arguments(pid, &arguments);
	sampler_add_process(tracer->sampler, change, pid, buffer_text(&name), buffer_text(&arguments));
}

static struct sampled_thread *add_thread(struct tracer *tracer, uint32_t change, uint32_t pid, uint32_t tid,
                                         bool counts_from_now)
{
	struct map_slot *slot = map_insert(&tracer->processes, pid);
	if (!slot->pointer)
		slot->pointer = mem_copy(&(struct process){pid}, sizeof(struct process));
	struct tracee *tracee = NEW(struct tracee);
	tracee->process = slot->pointer;
	tracee->process->thread_count++;
	if (counts_from_now)
		thread_read_clock(pid, tid, &tracer->scratch, &tracee->clock_at_stop);
	return sampler_add_thread(tracer->sampler, change, pid, tid, tracee, tracee->clock_at_stop.cpu_ns);
}

static void release(void *self, struct sampled_thread *thread)
{
	struct tracer *tracer = self;
	struct tracee *tracee = thread->handle;
	struct process *process = tracee->process;
	map_remove(&tracer->unsettled, thread->tid);
	free(tracee);
	if (--process->thread_count)
		return;
	map_remove(&tracer->processes, process->pid);
	mappings_deinit(&process->mappings);
	free(process);
}

static void end_thread(struct tracer *tracer, struct sampled_thread *thread)
{
	uint64_t pid = thread->pid;
	sampler_remove_thread(tracer->sampler, thread);
	if (!map_find(&tracer->processes, pid))
		sampler_remove_process(tracer->sampler, pid);
}

// A new thread's first stop may come before its parent's, so each is taken in when it first stops.
static struct sampled_thread *adopt(struct tracer *tracer, pid_t tid)
{
	uint64_t pid;
	if ((tid == tracer->launched && tracer->is_launch_held) ||
	    !proc_status_number((uint32_t)tid, "Tgid", 10, &pid))
		return NULL;
	if (!map_find(&tracer->processes, pid))
		announce_process(tracer, PC_CHANGE_START, (uint32_t)pid);
	return add_thread(tracer, PC_CHANGE_START, (uint32_t)pid, (uint32_t)tid, false);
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
	sampler_take_stack(tracer->sampler, thread, &walk, true);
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
	bool was_interrupted = tracee->is_interrupted;
	tracee->is_interrupted = false;
	tracee->is_job_stopped = event == PTRACE_EVENT_STOP && is_stop_signal(signal_number);
	map_remove(&tracer->unsettled, thread->tid);
	if (!cpu_read(tid, &registers))
		return;
	if (was_interrupted || !tracee->thread_pointer)
		tracee->thread_pointer = cpu_thread_pointer(tid, &registers);
	if (was_interrupted && !tracer->is_leaving)
		sample_stopped(tracer, thread, &registers);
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
}

static void handle_stop(struct tracer *tracer, pid_t tid, int event, int signal_number)
{
	struct sampled_thread *thread = sampler_find_thread(tracer->sampler, (uint64_t)tid);
	if (event == PTRACE_EVENT_EXEC) {
		// Whichever thread called exec now has the pid for its id, and the others are gone.
		tracer->is_launch_held &= tid != tracer->launched;
		announce_process(tracer, PC_CHANGE_EXEC, (uint32_t)tid);
		note_lost_privilege(tracer->recording->sink, (uint32_t)tid);
		thread = add_thread(tracer, PC_CHANGE_START, (uint32_t)tid, (uint32_t)tid, true);
	} else if (event == PTRACE_EVENT_EXIT && thread) {
		if (thread->tid == thread->pid)
			scan_mappings(tracer, thread);
		end_thread(tracer, thread);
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

// Returns false once the launched program has ended.
static bool handle_reports(struct tracer *tracer)
{
	// A bound, so that a storm of signals cannot starve the ticks.
	enum {
		MOST_REPORTS = 256
	};
	int status;
	for (pid_t tid, count = 0; count < MOST_REPORTS && (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;
	     count++) {
		tracer->has_more_reports = count == MOST_REPORTS - 1;
		if (WIFSTOPPED(status)) {
			handle_stop(tracer, tid, status >> 16, WSTOPSIG(status));
			continue;
		}
		struct sampled_thread *thread = sampler_find_thread(tracer->sampler, (uint64_t)tid);
		if (thread)
			end_thread(tracer, thread);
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

static bool wait_for_reports(void *self, uint64_t timeout_ns)
{
	struct tracer *tracer = self;
	sigset_t awaited = tracer_awaited_signals(tracer->recording);
	siginfo_t info;
	struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND), (long)(timeout_ns % NS_PER_SECOND)};
	tracer->was_suspended = !tracer->has_more_reports && sigtimedwait(&awaited, &info, &timeout) == SIGTSTP &&
	                        info.si_code != SI_KERNEL && !map_find(&tracer->processes, (uint64_t)info.si_pid);
	if (tracer->was_suspended)
		job_suspend();
	tracer->has_more_reports = false;
	return handle_reports(tracer);
}

static struct thread_status inspect(void *self, struct sampled_thread *thread, struct thread_status last)
{
	struct tracer *tracer = self;
	struct tracee *tracee = thread->handle;
	struct thread_clock clock, seen = tracee->clock_seen;
	// Only its reports end a thread, so one that cannot be read just has nothing to sample.
	if (!thread_read_clock(thread->pid, thread->tid, &tracer->scratch, &clock))
		return (struct thread_status){THREAD_PREEMPTED, last.cpu_ns};
	tracee->clock_seen = clock;
	if (last.activity == THREAD_BLOCKED && clock.turn_count && clock.turn_count == seen.turn_count &&
	    clock.cpu_ns == seen.cpu_ns)
		return last;
	char state = 0;
	const char *name = NULL;
	thread_read_state(thread->pid, thread->tid, &tracer->scratch, &state, &name);
	sampler_name_thread(tracer->sampler, thread, name);
	if (state == 't')
		tracee->clock_at_stop = clock;
	if (state != 'R')
		return (struct thread_status){
			state == 't' && !tracee->is_job_stopped ? THREAD_PREEMPTED : THREAD_BLOCKED, clock.cpu_ns};
	bool has_run = clock.cpu_ns != tracee->clock_at_stop.cpu_ns ||
	               clock.turn_count != tracee->clock_at_stop.turn_count || !clock.turn_count;
	return (struct thread_status){has_run && !tracee->is_interrupted ? THREAD_RUNNING : THREAD_PREEMPTED,
	                              clock.cpu_ns};
}

// A sleeping thread is read as it lies. Stopping it would restart its call, and so its timeout.
static void request_stack(void *self, struct sampled_thread *thread, bool is_blocked)
{
	struct tracer *tracer = self;
	struct tracee *tracee = thread->handle;
	pc_walk walk;
	if (is_blocked && thread_read_sleep(thread->pid, thread->tid, &tracer->scratch, &walk)) {
		walk.thread_pointer = tracee->thread_pointer;
		sampler_take_stack(tracer->sampler, thread, &walk, false);
	}
	if (!is_blocked && ptrace(PTRACE_INTERRUPT, tid_of(thread), NULL, NULL) == 0) {
		tracee->is_interrupted = true;
		map_insert(&tracer->unsettled, thread->tid);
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
	tracer->sampler = sampler_create(recording, &system, tracer, "ptrace, pausing each running thread");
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
	if (sampler_find_thread(tracer->sampler, tid))
		return;
	// This also fails for a thread that has just ended, or that a traced one has just started.
	if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, (void *)TRACE_OPTIONS) != 0) {
		attachment->refusal = errno;
		return;
	}
	if (!map_find(&tracer->processes, attachment->pid))
		announce_process(tracer, PC_CHANGE_NAME, attachment->pid);
	add_thread(tracer, PC_CHANGE_NAME, attachment->pid, tid, true);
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
	if (map_find(&tracer->processes, pid))
		return true;
	explain_refusal(pid, attachment.refusal, error);
	return false;
}

uint32_t tracer_poll(struct tracer *tracer, uint64_t timeout_ns)
{
	return sampler_poll(tracer->sampler, timeout_ns);
}

void tracer_set_paused(struct tracer *tracer, bool is_paused)
{
	sampler_set_paused(tracer->sampler, is_paused);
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
		for (size_t i = 0; i < tracer->unsettled.capacity; i++) {
			const struct map_slot *slot = &tracer->unsettled.slots[i];
			struct sampled_thread *thread =
				slot->used ? sampler_find_thread(tracer->sampler, slot->key) : NULL;
			if (thread && !((struct tracee *)thread->handle)->is_interrupted)
				request_stack(tracer, thread, false);
		}
		await_settled(tracer, 10 * NS_PER_MS);
	}
	sampler_destroy(tracer->sampler);
	code_files_destroy(tracer->files);
	map_deinit(&tracer->processes);
	map_deinit(&tracer->unsettled);
	buffer_deinit(&tracer->scratch);
	free(tracer);
}
