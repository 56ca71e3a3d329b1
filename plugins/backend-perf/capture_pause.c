#include "capture_pause.h"

#include "linux/proc.h"
#include "tracee/memory.h"
#include "tracee/repair.h"
#include <errno.h>
#include <profcore/runtime.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

// A thread that is preempted stops only once it runs again, and is then served in a later round.
#define STOP_WAIT_NS (2 * NS_PER_MS)
#define LONGEST_DEBT_NS NS_PER_SECOND
// The next sample of a thread that has just had one should not wait for a slow round.
#define BUSY_NS (100 * NS_PER_MS)

enum {
	CALL_STOP_SIGNAL = SIGTRAP | 0x80,
	EXIT_SIGNAL_BASE = 128,
	STACK_BLOCK_SIZE = 8192,
};

struct paused_thread {
	uint32_t pid, tid, cpu;
	int64_t owed_count, owed_ns;
	uint64_t owed_since_ns;
	bool is_traced, is_interrupted;
	struct repair repair;
};

static struct paused_thread *owe(struct pauses *pauses, uint32_t pid, uint32_t tid, int64_t cpu_ns)
{
	struct map_slot *slot = map_insert(&pauses->threads, tid);
	if (!slot->pointer)
		slot->pointer = mem_copy(&(struct paused_thread){pid, tid}, sizeof(struct paused_thread));
	struct paused_thread *thread = slot->pointer;
	if (!thread->owed_count++)
		thread->owed_since_ns = pauses->emitter->time_ns;
	thread->owed_ns += cpu_ns;
	return thread;
}

bool pauses_take_sample(struct pauses *pauses, const struct perfrec_sample *sample)
{
	// An event such as a cache miss belongs to its own moment alone.
	if (!pauses->emitter->plan->is_timed || map_find(&pauses->refusing_pids, sample->origin.pid))
		return false;
	owe(pauses, sample->origin.pid, sample->origin.tid, (int64_t)sample->period)->cpu = sample->origin.cpu;
	pauses->last_sample_ns = pauses->emitter->time_ns;
	return true;
}

bool pauses_cause_wait(const struct pauses *pauses, uint32_t tid)
{
	uint64_t time_ns = pauses->emitter->time_ns;
	vec_each (stop, &pauses->stops)
		if (stop->tid == tid && stop->start_ns <= time_ns && time_ns <= stop->end_ns)
			return true;
	return false;
}

static void end_stop(struct pauses *pauses, uint32_t tid)
{
	vec_each (stop, &pauses->stops)
		if (stop->tid == tid && stop->end_ns == UINT64_MAX)
			stop->end_ns = clock_now_ns();
}

static void forget_past_stops(struct pauses *pauses)
{
	size_t kept_count = 0;
	vec_each (stop, &pauses->stops)
		if (stop->end_ns >= pauses->emitter->time_ns)
			pauses->stops.items[kept_count++] = *stop;
	pauses->stops.count = kept_count;
}

bool pauses_are_busy(const struct pauses *pauses)
{
	return pauses->threads.count || pauses->emitter->time_ns - pauses->last_sample_ns < BUSY_NS;
}

static void pay(struct pauses *pauses, struct paused_thread *thread, int64_t count, const pc_frame *frames,
                uint32_t frame_count, uint32_t flags)
{
	struct emitter *emitter = pauses->emitter;
	if (!count)
		return;
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, emitter->time_ns),
	                         .flags = flags | PC_SAMPLE_HAS_CPU,
	                         .cpu = thread->cpu,
	                         .pid = thread->pid,
	                         .tid = thread->tid,
	                         .count = count,
	                         .cpu_ns = count == thread->owed_count
	                                       ? thread->owed_ns
	                                       : thread->owed_ns / thread->owed_count * count,
	                         .frames = frames,
	                         .frame_count = frame_count};
	emitter_emit(emitter, &event.header);
	thread->owed_ns -= event.cpu_ns;
	thread->owed_count -= count;
	thread->owed_since_ns = emitter->time_ns;
}

static void give_up(struct pauses *pauses, struct paused_thread *thread)
{
	pc_frame label = pc_named_frame(pauses->emitter->sink, "[too short to catch]", PC_CATEGORY_OTHER);
	pay(pauses, thread, thread->owed_count, &label, 1, 0);
}

struct stack_block {
	pid_t tid;
	uint64_t abs_addr;
	size_t length;
	uint8_t bytes[STACK_BLOCK_SIZE];
};

static bool read_stack(void *context, uint64_t abs_addr, void *bytes, size_t length)
{
	struct stack_block *block = context;
	if (!span_slice((struct span){block->bytes, block->length}, abs_addr - block->abs_addr, length).data) {
		block->abs_addr = abs_addr;
		block->length = memory_read(block->tid, abs_addr, block->bytes, sizeof block->bytes);
	}
	struct span part =
		span_slice((struct span){block->bytes, block->length}, abs_addr - block->abs_addr, length);
	copy_bytes(bytes, part.data, part.size);
	return part.data;
}

// A debt is paid by halves, so that one late stop does not stand for many samples.
static void take_stack(struct pauses *pauses, struct paused_thread *thread,
                       const struct user_regs_struct *registers)
{
	struct emitter *emitter = pauses->emitter;
	struct stack_block block;
	block.tid = (pid_t)thread->tid;
	block.abs_addr = block.length = 0;
	pc_walk walk;
	cpu_fill_walk(registers, &walk);
	walk.flags = PC_WALK_THREAD_STILL;
	walk.pid = thread->pid;
	walk.tid = thread->tid;
	walk.time_ns = emitter->time_ns;
	walk.thread_pointer = cpu_thread_pointer(block.tid, registers);
	walk.read = read_stack;
	walk.read_context = &block;
	walk.frames = emitter->builder.frames;
	walk.frame_capacity = PC_MAX_FRAMES;
	uint32_t result = emitter->sink->unwind(emitter->sink, &walk);
	bool is_whole = result == PC_WALK_COMPLETE;
	if (!is_whole && result != PC_WALK_FULL && result != PC_WALK_NO_MEMORY)
		stack_builder_count_stuck(&emitter->builder, &walk);
	pay(pauses, thread, (thread->owed_count + 1) / 2, walk.frames, walk.frame_count,
	    is_whole ? 0 : PC_SAMPLE_TRUNCATED);
}

// The thread goes free at once, unless the stop has cut a transfer, whose rest we must see through.
static void serve_stop(struct pauses *pauses, struct paused_thread *thread, int event, int signal_number,
                       bool is_leaving)
{
	pid_t tid = (pid_t)thread->tid;
	struct user_regs_struct registers;
	bool was_interrupted = thread->is_interrupted;
	thread->is_interrupted = false;
	bool was_read = cpu_read(tid, &registers); // which waits until the thread has left its CPU
	end_stop(pauses, thread->tid);
	if (!was_read)
		return;
	if (was_interrupted && !is_leaving) {
		bool is_in_call = cpu_get_call(&registers, &(struct call){0});
		cpu_clocks_add_pause(pauses->clocks, thread->pid, is_in_call);
		// The debt is for time in the program's own code, and a thread in a system call was not there.
		if (!is_in_call)
			take_stack(pauses, thread, &registers);
	}
	if (signal_number == CALL_STOP_SIGNAL)
		repair_at_call_stop(&thread->repair, tid, &registers, was_interrupted);
	else if (event == PTRACE_EVENT_STOP && signal_number == SIGTRAP)
		repair_at_our_stop(&thread->repair, tid, &registers);
	else if (!event)
		repair_at_signal(&thread->repair, tid, &registers, signal_number);
	bool is_job_stopped = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
	if ((is_leaving || is_job_stopped) && thread->repair.stage == REPAIR_REWOUND &&
	    repair_needs_tracer(&thread->repair))
		repair_abandon(&thread->repair, tid, &registers);
	uintptr_t delivered = !event && signal_number != CALL_STOP_SIGNAL ? (uintptr_t)signal_number : 0;
	bool goes_free = !repair_needs_tracer(&thread->repair);
	if (ptrace(goes_free ? PTRACE_DETACH : PTRACE_SYSCALL, tid, NULL, (void *)delivered) == 0 && goes_free) {
		thread->is_traced = false;
		thread->repair = (struct repair){0};
	}
}

static void wait_for_child_signal(uint64_t timeout_ns)
{
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigtimedwait(&wanted, NULL, &(struct timespec){0, (long)timeout_ns});
}

// SIGCHLD must be blocked.
static void serve(struct pauses *pauses, struct paused_thread *thread, uint64_t deadline_ns, bool is_leaving)
{
	while (thread->is_traced) {
		int status;
		pid_t found = waitpid((pid_t)thread->tid, &status, __WALL | WNOHANG);
		uint64_t now_ns = clock_now_ns();
		if (found == 0 && now_ns >= deadline_ns)
			return;
		if (found == 0) {
			wait_for_child_signal(MIN(deadline_ns - now_ns, STOP_WAIT_NS));
		} else if (found > 0 && WIFSTOPPED(status)) {
			serve_stop(pauses, thread, status >> 16, WSTOPSIG(status), is_leaving);
			if (is_leaving && thread->is_traced)
				thread->is_interrupted = ptrace(PTRACE_INTERRUPT, (pid_t)thread->tid, NULL, NULL) == 0;
		} else {
			thread->is_traced = false;
			end_stop(pauses, thread->tid);
			if (found > 0)
				pauses->recording->reaped(pauses->recording, thread->tid,
				                          WIFEXITED(status) ? WEXITSTATUS(status)
				                                            : EXIT_SIGNAL_BASE + WTERMSIG(status));
		}
	}
}

static void refuse(struct pauses *pauses, struct paused_thread *thread)
{
	if (!pauses->has_advised)
		emitter_note_of_kind(
			pauses->emitter, PC_NOTE_RUNTIME,
			"script frames are missing, since a process may not be traced, or has a debugger; run as root");
	pauses->has_advised = true;
	map_insert(&pauses->refusing_pids, thread->pid);
	give_up(pauses, thread);
}

// Stopping a thread that sleeps would disturb its call, and show no CPU time's stack.
static void interrupt_if_running(struct pauses *pauses, struct paused_thread *thread)
{
	pid_t tid = (pid_t)thread->tid;
	if (proc_thread_state(thread->pid, thread->tid) != 'R')
		return;
	if (ptrace(PTRACE_SEIZE, tid, NULL, (void *)PTRACE_O_TRACESYSGOOD) == 0) {
		thread->is_traced = true;
		vec_push(&pauses->stops, (struct stop){thread->tid, clock_now_ns(), UINT64_MAX});
		thread->is_interrupted = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
	} else if (errno == EPERM && proc_thread_state(thread->pid, thread->tid) == 'R') {
		refuse(pauses, thread);
	}
}

static sigset_t block_child_signal(void)
{
	sigset_t blocked, before;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	return before;
}

void pauses_run(struct pauses *pauses)
{
	if (!pauses->threads.count)
		return;
	forget_past_stops(pauses);
	sigset_t before = block_child_signal();
	struct map kept = {0};
	map_each (slot, &pauses->threads) {
		struct paused_thread *thread = slot->pointer;
		bool was_traced = thread->is_traced;
		if (!was_traced && thread->owed_count)
			interrupt_if_running(pauses, thread);
		serve(pauses, thread, was_traced ? 0 : clock_now_ns() + STOP_WAIT_NS, false);
		if (pauses->emitter->time_ns - thread->owed_since_ns > LONGEST_DEBT_NS)
			give_up(pauses, thread);
		if (thread->is_traced || thread->owed_count)
			map_insert(&kept, slot->key)->pointer = thread;
		else
			free(thread);
	}
	map_deinit(&pauses->threads);
	pauses->threads = kept;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pauses_end_thread(struct pauses *pauses, uint32_t tid)
{
	struct paused_thread *thread = map_pointer(&pauses->threads, tid);
	if (thread)
		give_up(pauses, thread);
}

void pauses_deinit(struct pauses *pauses)
{
	sigset_t before = block_child_signal();
	map_each (slot, &pauses->threads) {
		struct paused_thread *thread = slot->pointer;
		if (thread->is_traced)
			thread->is_interrupted = ptrace(PTRACE_INTERRUPT, (pid_t)thread->tid, NULL, NULL) == 0;
		// One that is stuck in the kernel for longer goes free when profcore ends.
		serve(pauses, thread, clock_now_ns() + NS_PER_SECOND, true);
		free(thread);
	}
	map_deinit(&pauses->threads);
	map_deinit(&pauses->refusing_pids);
	vec_deinit(&pauses->stops);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
