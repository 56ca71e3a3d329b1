#include "threads.h"

void threads_deinit(struct threads *threads)
{
	map_each (slot, &threads->by_tid) {
		struct thread *thread = slot->pointer;
		frame_list_deinit(&thread->wait_frames);
		free(thread);
	}
	map_deinit(&threads->by_tid);
	text_table_deinit(&threads->names);
}

static void emit_thread(struct threads *threads, const struct thread *thread, uint64_t change,
                        uint64_t time_ns)
{
	pc_thread_event event = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, time_ns), change, thread->pid,
	                         thread->tid, thread->name};
	threads->sink->emit(threads->sink, &event.header);
}

// A thread is still sampled on its way out, so its end is told only once nothing more can come.
static void retire(struct threads *threads, struct thread *thread)
{
	if (thread->exit_ns)
		emit_thread(threads, thread, PC_CHANGE_END, MAX(thread->exit_ns, thread->last_ns));
	thread->exit_ns = thread->wait_start_ns = 0;
}

static struct thread *thread_of(struct threads *threads, uint32_t pid, uint32_t tid)
{
	struct map_slot *slot = map_insert(&threads->by_tid, tid);
	if (!slot->pointer) {
		slot->pointer = NEW(struct thread);
		if (!tid && !pid)
			emit_process_name(threads->sink, 0, "swapper");
	}
	struct thread *thread = slot->pointer;
	thread->pid = pid;
	thread->tid = tid;
	return thread;
}

bool threads_rename(struct threads *threads, const struct perfrec *record, uint64_t time_ns)
{
	struct perfrec_comm comm;
	if (!perfrec_read_comm(record, &comm))
		return false;
	struct thread *thread = thread_of(threads, comm.pid, comm.tid);
	thread->name = text_table_intern(&threads->names, comm.name);
	pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, time_ns),
	                          comm.is_exec ? PC_CHANGE_EXEC : PC_CHANGE_NAME, comm.pid, .name = comm.name};
	if (comm.is_exec)
		thread->exit_ns = 0;
	if (comm.pid == comm.tid)
		threads->sink->emit(threads->sink, &event.header);
	emit_thread(threads, thread, PC_CHANGE_NAME, time_ns);
	return true;
}

bool threads_fork(struct threads *threads, const struct perfrec *record, uint64_t time_ns)
{
	struct perfrec_task task;
	if (!perfrec_read_task(record, &task))
		return false;
	// perf makes up a fork for what was running already, and old versions do so after its other records.
	if ((record->misc & PERFREC_MISC_FORK_EXEC) || !task.time_ns)
		return true;
	struct thread *thread = map_pointer(&threads->by_tid, task.tid);
	if (thread)
		retire(threads, thread);
	thread = thread_of(threads, task.pid, task.tid);
	const struct thread *parent = map_pointer(&threads->by_tid, task.parent_tid);
	thread->name = parent ? parent->name : NULL;
	pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, time_ns), PC_CHANGE_FORK, task.pid,
	                          task.parent_pid};
	if (task.pid != task.parent_pid && task.pid == task.tid)
		threads->sink->emit(threads->sink, &event.header);
	emit_thread(threads, thread, PC_CHANGE_START, time_ns);
	return true;
}

bool threads_exit(struct threads *threads, const struct perfrec *record, uint64_t time_ns)
{
	struct perfrec_task task;
	if (!perfrec_read_task(record, &task))
		return false;
	struct thread *thread = map_pointer(&threads->by_tid, task.tid);
	if (thread)
		thread->exit_ns = time_ns;
	return true;
}

static void end_wait(struct threads *threads, struct thread *thread, uint64_t time_ns)
{
	uint64_t start_ns = thread->wait_start_ns;
	thread->wait_start_ns = 0;
	if (time_ns <= start_ns)
		return;
	thread->last_ns = time_ns;
	pc_label state = {PC_LABEL_STATE, thread->is_preempted ? "preempted" : "blocked"};
	pc_sample_event sample = {.header.time_ns = time_ns,
	                          .flags = thread->wait_is_truncated ? PC_SAMPLE_TRUNCATED : 0,
	                          .pid = thread->pid,
	                          .tid = thread->tid,
	                          .off_cpu_ns = weight_times(1, time_ns - start_ns),
	                          .labels = &state,
	                          .label_count = 1};
	emit_sample(threads->sink, &sample, &thread->wait_frames);
}

pc_sample_event threads_start_sample(struct threads *threads, const struct perfrec_origin *origin,
                                     uint64_t period_ns)
{
	struct thread *thread = thread_of(threads, origin->pid, origin->tid);
	uint64_t time_ns = MAX(origin->time_ns, thread->last_ns);
	if (thread->wait_start_ns) {
		threads->estimated_count++;
		// On average the thread woke half a period before its sample.
		end_wait(threads, thread, time_ns - MIN(period_ns / 2, time_ns));
	}
	thread->last_ns = time_ns;
	threads->last_ns = MAX(threads->last_ns, time_ns);
	return (pc_sample_event){
		.header.time_ns = time_ns, .cpu = origin->cpu, .pid = origin->pid, .tid = origin->tid};
}

void threads_switch_out(struct threads *threads, const pc_sample_event *sample, const struct stacks *stacks,
                        bool is_preempted)
{
	struct thread *thread = map_pointer(&threads->by_tid, sample->tid);
	// An idle CPU waits for nothing, and neither does a thread that is gone.
	if (!thread || !thread->tid || thread->tid == UINT32_MAX || thread->exit_ns)
		return;
	thread->wait_start_ns = sample->header.time_ns;
	thread->wait_is_truncated = stacks->is_truncated;
	thread->is_preempted = is_preempted;
	vec_resize(&thread->wait_frames, stacks->frames.count);
	copy_bytes(thread->wait_frames.items, stacks->frames.items, stacks->frames.count * sizeof(pc_frame));
}

void threads_switch_in(struct threads *threads, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = map_pointer(&threads->by_tid, tid);
	if (thread && thread->wait_start_ns) {
		threads->exact_count++;
		end_wait(threads, thread, time_ns);
	}
}

void threads_finish(struct threads *threads)
{
	map_each (slot, &threads->by_tid) {
		struct thread *thread = slot->pointer;
		threads->estimated_count += thread->wait_start_ns && thread->exit_ns;
		if (thread->wait_start_ns)
			end_wait(threads, thread, thread->exit_ns ? thread->exit_ns : threads->last_ns);
		retire(threads, thread);
	}
	if (threads->estimated_count * 100 > threads->exact_count)
		emit_note(threads->sink,
		          "the ends of %" PRIu64 " waits are estimated from each thread's next sample; record "
		          "with --switch-events or -a for exact off-CPU time",
		          threads->estimated_count);
}
