#include "tracees.h"

#include "linux/proc.h"
#include "os/thread.h"

// Most processes take their title as they start, so the looks begin close together.
static const uint64_t first_title_interval_ns = 5 * NS_PER_MS, last_title_interval_ns = 2 * NS_PER_SECOND;
static const uint64_t long_sleep_ns = 5 * NS_PER_MS, worker_search_interval_ns = 2 * NS_PER_MS;

void tracees_announce_process(struct tracees *tracees, uint32_t change, uint32_t pid)
{
	SCOPED(buffer) name = {0};
	SCOPED(buffer) arguments = {0};
	proc_thread_name(pid, pid, &name);
	proc_arguments(pid, &arguments);
	sampler_add_process(tracees->sampler, change, pid, buffer_text(&name), buffer_text(&arguments));
}

static void read_title(struct tracees *tracees, struct process *process)
{
	SCOPED(buffer) title = {0};
	if (!proc_title(process->pid, &title) || hash_text(0, title.data) == process->title_hash)
		return;
	process->title_hash = hash_text(0, title.data);
	sampler_add_process(tracees->sampler, PC_CHANGE_NAME, process->pid, title.data, NULL);
}

static void follow_title(struct tracees *tracees, struct process *process, uint64_t now_ns)
{
	if (now_ns < process->title_due_ns)
		return;
	process->title_interval_ns =
		MIN(MAX(2 * process->title_interval_ns, first_title_interval_ns), last_title_interval_ns);
	process->title_due_ns = now_ns + process->title_interval_ns;
	read_title(tracees, process);
}

static struct sampled_thread *add(struct tracees *tracees, uint32_t change, uint32_t pid, uint32_t tid,
                                  bool counts_from_now, bool is_worker)
{
	struct map_slot *slot = map_insert(&tracees->processes, pid);
	if (!slot->pointer)
		slot->pointer = mem_copy(&(struct process){pid}, sizeof(struct process));
	struct tracee *tracee = NEW(struct tracee);
	*tracee = (struct tracee){slot->pointer, .current_tid = tid, .is_worker = is_worker};
	++*(is_worker ? &tracee->process->worker_count : &tracee->process->traced_count);
	if (counts_from_now)
		thread_read_clock(pid, tid, &tracees->scratch, &tracee->clock_at_stop);
	return sampler_add_thread(tracees->sampler, change, pid, tid, tracee, tracee->clock_at_stop.cpu_ns);
}

struct sampled_thread *tracees_add(struct tracees *tracees, uint32_t change, uint32_t pid, uint32_t tid,
                                   bool counts_from_now)
{
	return add(tracees, change, pid, tid, counts_from_now, false);
}

bool tracees_add_worker(struct tracees *tracees, uint32_t change, uint32_t pid, uint32_t tid)
{
	struct thread_state_line line;
	if (!thread_read_state(pid, tid, &tracees->scratch, &line) || !line.is_kernel_worker)
		return false;
	if (map_find(&tracees->processes, pid))
		add(tracees, change, pid, tid, change == PC_CHANGE_NAME, true);
	return true;
}

struct worker_search {
	struct tracees *tracees;
	uint32_t pid;
};

static void consider_worker(void *context, uint32_t tid)
{
	struct worker_search *search = context;
	if (!sampler_find_thread(search->tracees->sampler, tid))
		tracees_add_worker(search->tracees, PC_CHANGE_START, search->pid, tid);
}

// ptrace does not tell of them, but they count among the process's threads.
static void find_workers(struct tracees *tracees, struct process *process, uint64_t thread_count,
                         uint64_t now_ns)
{
	enum {
		REST_PER_SEARCH = 100
	};
	if (thread_count <= process->traced_count + process->worker_count || now_ns < process->workers_due_ns)
		return;
	proc_each_thread(process->pid, consider_worker, &(struct worker_search){tracees, process->pid});
	process->workers_due_ns =
		now_ns + MAX(worker_search_interval_ns, (clock_now_ns() - now_ns) * REST_PER_SEARCH);
}

void tracees_release(struct tracees *tracees, struct sampled_thread *thread)
{
	struct tracee *tracee = thread->handle;
	struct process *process = tracee->process;
	tracees->exiting_count -= tracee->is_exiting;
	--*(tracee->is_worker ? &process->worker_count : &process->traced_count);
	free(tracee);
	if (process->traced_count || process->worker_count)
		return;
	map_remove(&tracees->processes, process->pid);
	mappings_deinit(&process->mappings);
	free(process);
}

struct sampled_thread *tracees_see_exec(struct tracees *tracees, uint32_t pid, uint64_t former_tid)
{
	struct sampled_thread *former = sampler_find_thread(tracees->sampler, former_tid);
	if (former) {
		struct tracee *tracee = former->handle;
		tracee->current_tid = pid;
		tracee->process->is_replaced = true;
	}
	tracees_announce_process(tracees, PC_CHANGE_EXEC, pid);
	return tracees_add(tracees, PC_CHANGE_START, pid, pid, true);
}

void tracees_see_exit(struct tracees *tracees, struct sampled_thread *thread)
{
	struct tracee *tracee = thread->handle;
	tracees->exiting_count += !tracee->is_exiting;
	tracee->is_exiting = true;
	if (thread->tid != thread->pid)
		return;
	thread_read_clock(thread->pid, thread->tid, &tracees->scratch, &tracee->clock_seen);
	if (tracee->process->title_interval_ns < last_title_interval_ns)
		read_title(tracees, tracee->process);
}

void tracees_end(struct tracees *tracees, struct sampled_thread *thread)
{
	uint64_t pid = thread->pid;
	sampler_remove_thread(tracees->sampler, thread);
	const struct process *process = map_pointer(&tracees->processes, pid);
	if (!process || !process->traced_count)
		sampler_remove_process(tracees->sampler, pid);
}

// A main thread's end is reported only after all the others', and when one of those calls exec, that one
// takes over its id. So its files are trusted only once it is a zombie.
static struct thread_status inspect_exiting_leader(struct tracees *tracees, struct sampled_thread *thread,
                                                   struct thread_status last)
{
	struct tracee *tracee = thread->handle;
	struct thread_state_line line;
	bool is_over = thread_read_state(thread->pid, thread->tid, &tracees->scratch, &line) && line.state == 'Z';
	if (is_over)
		thread_read_clock(thread->pid, thread->tid, &tracees->scratch, &tracee->clock_seen);
	bool is_gone = is_over && tracee->process->traced_count > 1 && last.cpu_ns == tracee->clock_seen.cpu_ns;
	return (struct thread_status){is_gone ? THREAD_GONE : THREAD_PREEMPTED, tracee->clock_seen.cpu_ns};
}

static void mark_long_sleep(struct tracees *tracees, struct sampled_thread *thread)
{
	struct tracee *tracee = thread->handle;
	if (tracee->sleep_mark.call_hash || tracee->is_worker ||
	    clock_now_ns() - tracee->asleep_since_ns < long_sleep_ns)
		return;
	struct thread_clock after;
	if (!thread_read_sleep_mark(thread->pid, thread->tid, &tracees->scratch, &tracee->sleep_mark) ||
	    !thread_read_clock(thread->pid, thread->tid, &tracees->scratch, &after) ||
	    after.turn_count != tracee->clock_seen.turn_count)
		tracee->sleep_mark = (struct sleep_mark){.call_hash = 1}; // which fits no call
}

uint64_t tracees_asleep_since(struct tracees *tracees, struct sampled_thread *thread)
{
	struct tracee *tracee = thread->handle;
	struct sleep_mark then = tracee->sleep_mark, now;
	tracee->sleep_mark = (struct sleep_mark){0};
	bool is_same = then.call_hash &&
	               thread_read_sleep_mark(thread->pid, thread->tid, &tracees->scratch, &now) &&
	               now.sleep_count == then.sleep_count + 1 && now.call_hash == then.call_hash;
	return is_same ? tracee->asleep_since_ns : 0;
}

static enum thread_activity activity_of(struct tracee *tracee, char state)
{
	struct thread_clock clock = tracee->clock_seen;
	if (state == 't')
		tracee->clock_at_stop = clock;
	if (tracee->is_exiting || (state == 't' && !tracee->is_job_stopped))
		return THREAD_PREEMPTED;
	if (state != 'R')
		return THREAD_BLOCKED;
	struct thread_clock rest = tracee->clock_at_stop;
	bool has_run = clock.cpu_ns != rest.cpu_ns || clock.turn_count != rest.turn_count || !clock.turn_count;
	return has_run && !tracee->is_interrupted ? THREAD_RUNNING : THREAD_PREEMPTED;
}

struct thread_status tracees_inspect(struct tracees *tracees, struct sampled_thread *thread,
                                     struct thread_status last)
{
	struct tracee *tracee = thread->handle;
	struct thread_clock clock, seen = tracee->clock_seen;
	if (tracee->is_exiting && thread->tid == thread->pid)
		return inspect_exiting_leader(tracees, thread, last);
	// Only its reports end a traced thread, so one that cannot be read just has nothing to sample.
	if (!thread_read_clock(thread->pid, tracee->current_tid, &tracees->scratch, &clock))
		return (struct thread_status){tracee->is_worker ? THREAD_GONE : THREAD_PREEMPTED, last.cpu_ns};
	tracee->clock_seen = clock;
	if (last.activity == THREAD_BLOCKED && clock.turn_count && clock.turn_count == seen.turn_count &&
	    clock.cpu_ns == seen.cpu_ns) {
		mark_long_sleep(tracees, thread);
		return last;
	}
	struct thread_state_line line = {0};
	thread_read_state(thread->pid, thread->tid, &tracees->scratch, &line);
	sampler_name_thread(tracees->sampler, thread, line.name);
	uint64_t now_ns = clock_now_ns();
	enum thread_activity activity = activity_of(tracee, line.state);
	if (activity == THREAD_BLOCKED) {
		tracee->asleep_since_ns = now_ns;
		tracee->sleep_mark = (struct sleep_mark){0};
	}
	// At an exec, the title and the threads in /proc are no longer this process's.
	if (!tracee->is_exiting && !tracee->process->is_replaced) {
		follow_title(tracees, tracee->process, now_ns);
		find_workers(tracees, tracee->process, line.thread_count, now_ns);
	}
	return (struct thread_status){activity, clock.cpu_ns};
}
