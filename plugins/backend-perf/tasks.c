#include "tasks.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_TITLE_INTERVAL_NS (10 * NS_PER_MS)
#define FIRST_TITLE_PERIODS 10
#define LAST_TITLE_INTERVAL_NS (2 * NS_PER_SECOND)

void tasks_init(struct tasks *tasks, struct emitter *emitter, task_fn *on_end, process_fn *on_process_end,
                void *context)
{
	*tasks = (struct tasks){emitter, code_files_create(), .on_end = on_end, .on_process_end = on_process_end,
	                        .context = context};
}

void tasks_each(struct tasks *tasks, task_fn *visit, void *context)
{
	map_each (slot, &tasks->threads)
		visit(context, slot->pointer);
}

static void free_task(void *context, struct task *task)
{
	vec_deinit(&task->wait.frames);
	free(task);
}

void tasks_deinit(struct tasks *tasks)
{
	tasks_each(tasks, free_task, NULL);
	map_each (slot, &tasks->processes)
		free(slot->pointer);
	map_deinit(&tasks->threads);
	map_deinit(&tasks->processes);
	map_deinit(&tasks->ended[0]);
	map_deinit(&tasks->ended[1]);
	code_files_destroy(tasks->files);
}

static void emit_process(struct tasks *tasks, enum pc_change change, uint32_t pid, uint32_t parent_pid,
                         const char *name)
{
	pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, tasks->emitter->time_ns), change,
	                          pid, parent_pid, name};
	emitter_emit(tasks->emitter, &event.header);
}

static void emit_thread(struct tasks *tasks, enum pc_change change, const struct task *task)
{
	pc_thread_event event = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, tasks->emitter->time_ns), change,
	                         task->process->pid, task->tid, task->name[0] ? task->name : NULL};
	emitter_emit(tasks->emitter, &event.header);
}

static void set_name(struct task *task, const char *name)
{
	snprintf(task->name, sizeof task->name, "%s", name);
}

static void remove_thread(struct tasks *tasks, struct task *task)
{
	tasks->on_end(tasks->context, task);
	emit_thread(tasks, PC_CHANGE_END, task);
	task->process->thread_count--;
	map_remove(&tasks->threads, task->tid);
	map_insert(&tasks->ended[0], task->tid)->number = task->process->parent_pid;
	free_task(NULL, task);
}

static void end_thread(struct tasks *tasks, struct task *task)
{
	struct process *process = task->process;
	remove_thread(tasks, task);
	if (process->thread_count)
		return;
	tasks->on_process_end(tasks->context, process);
	tasks->missed_arguments += process->needs_arguments;
	emit_process(tasks, PC_CHANGE_END, process->pid, 0, NULL);
	map_remove(&tasks->processes, process->pid);
	free(process);
}

struct selection {
	const struct process *process;
	VEC(struct task *) tasks;
};

static void select_of_process(void *context, struct task *task)
{
	struct selection *selection = context;
	if (task->process == selection->process)
		vec_push(&selection->tasks, task);
}

// Leaves the process itself, and `kept` if that is not NULL.
static void remove_threads(struct tasks *tasks, struct process *process, const struct task *kept)
{
	struct selection selection = {process};
	if (process->thread_count > (kept ? 1 : 0))
		tasks_each(tasks, select_of_process, &selection);
	vec_each (task, &selection.tasks)
		if (*task != kept)
			remove_thread(tasks, *task);
	vec_deinit(&selection.tasks);
}

// Takes the place of any that had the pid.
static struct process *add_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = map_pointer(&tasks->processes, pid);
	if (process)
		remove_threads(tasks, process, NULL);
	else
		process = map_insert(&tasks->processes, pid)->pointer = NEW(struct process);
	*process = (struct process){.pid = pid};
	return process;
}

static struct task *find_thread(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = map_pointer(&tasks->threads, tid);
	return task && task->process->pid == pid ? task : NULL;
}

// `process` has no thread with that id.
static struct task *add_thread(struct tasks *tasks, struct process *process, uint32_t tid, const char *name)
{
	struct task *task = map_pointer(&tasks->threads, tid);
	if (task)
		end_thread(tasks, task);
	task = map_insert(&tasks->threads, tid)->pointer = NEW(struct task);
	*task =
		(struct task){.process = process, .tid = tid, .activity = ACTIVITY_UNKNOWN, .queued_ns = UINT64_MAX};
	set_name(task, name);
	process->thread_count++;
	map_remove(&tasks->ended[0], tid);
	map_remove(&tasks->ended[1], tid);
	return task;
}

uint32_t tasks_parent_of_ended(const struct tasks *tasks, uint32_t tid)
{
	const struct map_slot *slot = map_find(&tasks->ended[0], tid);
	slot = slot ? slot : map_find(&tasks->ended[1], tid);
	return slot ? (uint32_t)slot->number : 0;
}

bool tasks_has_ended(const struct tasks *tasks, uint32_t tid)
{
	return map_find(&tasks->ended[0], tid) || map_find(&tasks->ended[1], tid);
}

static void take_scanned_thread(void *context, const pc_event *header)
{
	struct tasks *tasks = context;
	const pc_thread_event *event = (const pc_thread_event *)header;
	uint32_t pid = (uint32_t)event->pid, tid = (uint32_t)event->tid;
	struct task *task = find_thread(tasks, pid, tid);
	if (task)
		set_name(task, event->name);
	else if (!tasks_has_ended(tasks, tid))
		add_thread(tasks, map_pointer(&tasks->processes, pid), tid, event->name);
	else
		return;
	emitter_emit(tasks->emitter, header);
}

static void forget_mappings(struct emitter *emitter, const struct process *process)
{
	pc_mapping_event unmap = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, emitter->time_ns),
	                          .pid = process->pid, .end = UINT64_MAX >> 1};
	emitter_emit(emitter, &unmap.header);
}

static void scan(struct tasks *tasks, struct process *process)
{
	struct emitter *emitter = tasks->emitter;
	if (process->is_stale) // what was known may have been replaced since
		forget_mappings(emitter, process);
	process->is_stale = false;
	process->title_hash = process->title_due_ns = 0;
	proc_scan_name(process->pid, NULL, emitter->time_ns, emitter_emit, emitter);
	proc_scan_threads(process->pid, emitter->time_ns, take_scanned_thread, tasks);
	if (!proc_scan_mappings(tasks->files, process->pid, emitter->time_ns, emitter_emit, emitter))
		tasks->unreadable_count += proc_thread_state(process->pid, process->pid) != 0;
	tasks_follow_title(tasks, process);
}

struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = find_thread(tasks, pid, tid);
	if (task && !task->process->is_stale)
		return task;
	if ((int32_t)pid <= 0 || (int32_t)tid <= 0 || (!task && tasks_has_ended(tasks, tid)))
		return NULL;
	struct process *process = map_pointer(&tasks->processes, pid);
	if (!process)
		scan(tasks, process = add_process(tasks, pid));
	else if (process->is_stale && tasks->emitter->time_ns >= process->blind_until_ns)
		scan(tasks, process);
	task = find_thread(tasks, pid, tid);
	if (!task) {
		SCOPED(buffer) name = {0};
		proc_thread_name(pid, tid, &name);
		task = add_thread(tasks, process, tid, buffer_text(&name));
		emit_thread(tasks, PC_CHANGE_NAME, task);
	}
	return task;
}

// All its time is known, from the start.
static void see_birth(struct tasks *tasks, struct task *task)
{
	task->queued_ns = 0;
	task->clock.since_ns = tasks->emitter->time_ns;
	if (task->process->thread_count == 1)
		task->process->clock =
			(struct clock_account){.since_ns = task->clock.since_ns, .knows_children = true};
}

struct process *tasks_add_launched(struct tasks *tasks, uint32_t pid)
{
	struct process *process = add_process(tasks, pid);
	emit_process(tasks, PC_CHANGE_START, pid, 0, NULL);
	process->parent_pid = LAUNCHER_PID;
	process->awaits_exec = true;
	see_birth(tasks, add_thread(tasks, process, pid, ""));
	return process;
}

void tasks_add_other(struct tasks *tasks)
{
	if (map_find(&tasks->processes, OTHER_TASKS))
		return;
	add_process(tasks, OTHER_TASKS);
	emit_process(tasks, PC_CHANGE_START, OTHER_TASKS, 0, "[exiting or hidden tasks]");
}

// Returns whether it is a file's code.
static bool describe_region(struct tasks *tasks, const struct code_region *region)
{
	pc_mapping_event event = code_files_describe(tasks->files, region, tasks->emitter->time_ns);
	emitter_emit(tasks->emitter, &event.header);
	code_files_release(tasks->files);
	return !(event.flags & PC_MAPPING_JIT);
}

// At a low rate there would otherwise be a look for nearly each sample.
static uint64_t first_title_interval_ns(const struct tasks *tasks)
{
	return MAX(FIRST_TITLE_INTERVAL_NS, NS_PER_SECOND / tasks->emitter->plan->rate_hz * FIRST_TITLE_PERIODS);
}

void tasks_follow_title(struct tasks *tasks, struct process *process)
{
	uint64_t now_ns = tasks->emitter->time_ns;
	if (now_ns < process->title_due_ns)
		return;
	process->title_interval_ns =
		MIN(MAX(2 * process->title_interval_ns, first_title_interval_ns(tasks)), LAST_TITLE_INTERVAL_NS);
	process->title_due_ns = now_ns + process->title_interval_ns;
	SCOPED(buffer) title = {0};
	if (!proc_title(process->pid, &title) || hash_text(0, title.data) == process->title_hash)
		return;
	process->title_hash = hash_text(0, title.data);
	emit_process(tasks, PC_CHANGE_NAME, process->pid, 0, title.data);
}

// Under another name, it has gone on to another program.
static bool scan_arguments(struct tasks *tasks, const struct process *process)
{
	const struct task *first = find_thread(tasks, process->pid, process->pid);
	return first &&
	       proc_scan_name(process->pid, first->name, tasks->emitter->time_ns, emitter_emit, tasks->emitter);
}

void tasks_set_arguments(struct tasks *tasks, uint32_t pid, struct span line)
{
	const struct task *first = find_thread(tasks, pid, pid);
	if (!first)
		return;
	SCOPED(buffer) words = {0};
	buffer_add(&words, line.data, line.size);
	proc_emit_name(pid, first->name, &words, tasks->emitter->time_ns, emitter_emit, tasks->emitter);
	first->process->needs_arguments = false;
}

void tasks_see_running(struct tasks *tasks, struct task *task, uint64_t pc)
{
	struct process *process = task->process;
	if (pc >= process->replaced.start && pc < process->replaced.end) {
		describe_region(tasks, &process->replaced);
		process->replaced = (struct code_region){0};
	}
	process->is_in_exec = false;
	if (process->needs_arguments)
		tasks->missed_arguments += !scan_arguments(tasks, process);
	process->needs_arguments = false;
}

static void handle_fork(struct tasks *tasks, const struct perfrec_task *fork)
{
	const struct task *parent = tasks_get(tasks, fork->parent_pid, fork->parent_tid);
	if (!parent || !fork->tid || fork->tid == parent->tid || fork->tid == fork->parent_pid)
		return;
	struct task *task = find_thread(tasks, fork->pid, fork->tid);
	if (task && (task->stream_tid || fork->pid == fork->parent_pid)) { // a scan of /proc came first
		task->stream_tid = task->stream_tid ? task->stream_tid : parent->stream_tid;
		return;
	}
	struct process *process = parent->process;
	if (fork->pid != fork->parent_pid) {
		process = add_process(tasks, fork->pid);
		process->parent_pid = fork->parent_pid;
		process->is_stale = parent->process->is_stale;
		process->swaps_code = parent->process->swaps_code;
		process->blind_until_ns = parent->process->blind_until_ns;
		process->title_due_ns = tasks->emitter->time_ns + NS_PER_MS;
		emit_process(tasks, PC_CHANGE_FORK, fork->pid, fork->parent_pid, NULL);
	}
	task = add_thread(tasks, process, fork->tid, parent->name);
	task->stream_tid = parent->stream_tid;
	see_birth(tasks, task);
	emit_thread(tasks, PC_CHANGE_START, task);
}

static void handle_exec(struct tasks *tasks, const struct perfrec_comm *comm)
{
	struct process *process = map_pointer(&tasks->processes, comm->pid);
	struct task *task = find_thread(tasks, comm->pid, comm->tid);
	if (!process)
		process = add_process(tasks, comm->pid);
	remove_threads(tasks, process, task);
	if (!task) // another thread called exec, and took over the first one's id
		task = add_thread(tasks, process, comm->tid, "");
	set_name(task, comm->name);
	tasks->missed_arguments += process->needs_arguments;
	process->awaits_exec = false;
	// The arguments also hold the rest of a name that the kernel has cut.
	process->needs_arguments = !tasks->skips_arguments || strlen(task->name) == TASK_NAME_SIZE - 1;
	process->replaced = (struct code_region){0};
	process->title_hash = process->title_interval_ns = 0;
	process->title_due_ns = tasks->emitter->time_ns + first_title_interval_ns(tasks);
	process->is_in_exec = true;
	process->is_stale = process->swaps_code = false;
	emit_process(tasks, PC_CHANGE_EXEC, comm->pid, 0, comm->name);
	emit_thread(tasks, PC_CHANGE_START, task);
}

static void handle_rename(struct tasks *tasks, const struct perfrec_comm *comm)
{
	struct task *task = tasks_get(tasks, comm->pid, comm->tid);
	if (!task)
		return;
	set_name(task, comm->name);
	emit_thread(tasks, PC_CHANGE_NAME, task);
}

static bool is_in_file(pc_sink *sink, uint32_t pid, uint64_t abs_addr)
{
	const pc_mapping *mapping = sink->find_mapping(sink, pid, abs_addr);
	return mapping && mapping->module->kind == PC_MODULE_FILE;
}

static void handle_mmap(struct tasks *tasks, const struct perfrec_mmap *mmap, uint64_t time_ns)
{
	const struct task *task = mmap->is_executable ? tasks_get(tasks, mmap->pid, mmap->tid) : NULL;
	if (!task || task->process->is_stale)
		return;
	pc_sink *sink = tasks->emitter->sink;
	struct code_region region = {.pid = mmap->pid,
	                             .start = mmap->start,
	                             .end = mmap->start + mmap->length,
	                             .file_offset = mmap->file_offset,
	                             .major = mmap->major,
	                             .minor = mmap->minor,
	                             .inode = mmap->inode,
	                             .generation = mmap->generation,
	                             .mapped_ns = time_ns,
	                             .path = mmap->path,
	                             .is_shared = mmap->is_shared};
	// Huge pages may reach past the file's code at either end.
	region.replaces_file = is_in_file(sink, region.pid, region.start) ||
	                       is_in_file(sink, region.pid, region.start + mmap->length / 2) ||
	                       is_in_file(sink, region.pid, region.end - 1);
	task->process->swaps_code |= region.replaces_file && !code_region_is_anonymous(&region);
	struct code_region *replaced = &task->process->replaced;
	if (region.start < replaced->end && replaced->start < region.end) {
		region.replaces_file = true;
		*replaced = (struct code_region){0};
	}
	if (task->process->needs_arguments && tasks->is_eager_for_arguments)
		task->process->needs_arguments = !scan_arguments(tasks, task->process);
	if (!describe_region(tasks, &region) && region.replaces_file) {
		*replaced = region;
		replaced->path = "";
	}
}

void tasks_handle(struct tasks *tasks, const struct perfrec *record, uint64_t time_ns)
{
	struct perfrec_task change;
	struct perfrec_comm comm;
	struct perfrec_mmap mmap;
	if (record->type == PERFREC_FORK && perfrec_read_task(record, &change)) {
		handle_fork(tasks, &change);
	} else if (record->type == PERFREC_EXIT && perfrec_read_task(record, &change)) {
		struct task *task = find_thread(tasks, change.pid, change.tid);
		if (task)
			end_thread(tasks, task);
		else
			map_insert(&tasks->ended[0], change.tid);
	} else if (record->type == PERFREC_COMM && perfrec_read_comm(record, &comm) && comm.pid) {
		(comm.is_exec ? handle_exec : handle_rename)(tasks, &comm);
	} else if (record->type == PERFREC_MMAP2 && perfrec_read_mmap(record, &mmap)) {
		handle_mmap(tasks, &mmap, time_ns);
	}
}

void tasks_distrust(struct tasks *tasks)
{
	map_each (slot, &tasks->processes) {
		struct process *process = slot->pointer;
		process->is_stale = true;
		if (!process->swaps_code)
			continue;
		process->blind_until_ns = clock_now_ns();
		forget_mappings(tasks->emitter, process);
	}
}

// It must be missing twice, as the record of its end may be on its way.
static void select_missing(void *context, struct task *task)
{
	struct selection *selection = context;
	bool is_missing = syscall(SYS_tgkill, task->process->pid, task->tid, 0) != 0 && errno == ESRCH;
	if (is_missing && task->was_missing)
		vec_push(&selection->tasks, task);
	task->was_missing = is_missing;
}

void tasks_sweep(struct tasks *tasks)
{
	struct selection selection = {0};
	tasks_each(tasks, select_missing, &selection);
	vec_each (task, &selection.tasks)
		end_thread(tasks, *task);
	vec_deinit(&selection.tasks);
	map_deinit(&tasks->ended[1]);
	tasks->ended[1] = tasks->ended[0];
	tasks->ended[0] = (struct map){0};
}
