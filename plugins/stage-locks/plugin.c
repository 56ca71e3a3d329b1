// --locks hooks nothing in the program. A contended lock sleeps on a futex, and --off-cpu has that wait's
// length, stack and registers. This stage picks out those waits, and gives them the lock's name. Where the
// backend also walks the stacks of threads that wake others, the ledger finds who held the lock.
#include "calltree/locks.h"
#include "ledger.h"
#include "linux/proc.h"
#include "recognize.h"
#include <linux/futex.h>
#include <profcore/profcore.h>

enum {
	LOWEST_ADDRESS = 1 << 16 // below it, a first argument is more likely a descriptor
};

// A thread's last walk, if that was a wait for a lock.
struct waiter {
	struct lock_identity lock;
	uint64_t frames_hash;
	uint64_t since_ns;   // when it was walked
	uint64_t charged_ns; // the wait's start or its last piece's end; 0 if unknown
	bool is_counted, has_ledger;
	const char *owner; // optional
};

struct process {
	struct code_view view;
	struct ledger ledger;
	struct map waiters; // by tid
	struct map owners;  // their labels, by the id that the process knows them by
};

struct stage {
	pc_sink *sink;
	struct module_names names;
	struct map processes;
	bool has_noted;
	// For the sample that is being amended.
	struct buffer lock_name;
	VEC(pc_value) values;
	VEC(pc_label) labels;
};

static struct process *get_process(struct stage *stage, uint64_t pid)
{
	struct map_slot *slot = map_insert(&stage->processes, pid);
	struct process process = {{&stage->names, stage->sink, pid}, {stage->sink, pid}};
	return slot->pointer = slot->pointer ? slot->pointer : mem_copy(&process, sizeof process);
}

static void free_values(struct map *map)
{
	map_each (slot, map)
		free(slot->pointer);
	map_deinit(map);
}

static void process_destroy(struct process *process)
{
	if (!process)
		return;
	ledger_close(&process->ledger);
	vec_deinit(&process->view.mapping_starts);
	free_values(&process->waiters);
	free_values(&process->owners);
	free(process);
}

static void forget_waiter(struct process *process, uint64_t tid)
{
	free(map_pointer(&process->waiters, tid));
	map_remove(&process->waiters, tid);
}

static void add_mapping(struct code_view *view, uint64_t abs_addr)
{
	vec_each (start, &view->mapping_starts)
		if (*start == abs_addr)
			return;
	vec_push(&view->mapping_starts, abs_addr);
}

static void observe(void *state, const pc_event *event)
{
	struct stage *stage = state;
	const pc_mapping_event *mapping = (const pc_mapping_event *)event;
	const pc_thread_event *thread = (const pc_thread_event *)event;
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type == PC_EVENT_MAPPING && mapping->module) {
		add_mapping(&get_process(stage, mapping->pid)->view, mapping->start);
	} else if (event->type == PC_EVENT_THREAD && map_find(&stage->processes, thread->pid)) {
		if (thread->change != PC_CHANGE_NAME)
			forget_waiter(get_process(stage, thread->pid), thread->tid);
	} else if (event->type == PC_EVENT_PROCESS && process->change != PC_CHANGE_NAME) {
		process_destroy(map_pointer(&stage->processes, process->pid));
		map_remove(&stage->processes, process->pid);
		const struct process *parent = map_pointer(&stage->processes, process->parent_pid);
		if (process->change == PC_CHANGE_FORK && parent)
			vec_each (start, &parent->view.mapping_starts)
				add_mapping(&get_process(stage, process->pid)->view, *start);
	}
}

struct thread_search {
	uint32_t pid, inner_tid, tid;
};

static void match_thread(void *context, uint32_t tid)
{
	struct thread_search *search = context;
	if (!search->tid && proc_inner_tid(search->pid, tid) == search->inner_tid)
		search->tid = tid;
}

// "janitor (4712)", or NULL.
static const char *describe_owner(struct process *process, uint32_t waiter_tid, uint64_t mutex_addr)
{
	struct thread_search search = {(uint32_t)process->view.pid, futex_mutex_owner(waiter_tid, mutex_addr)};
	struct map_slot *slot = map_insert(&process->owners, search.inner_tid);
	if (slot->pointer || !search.inner_tid)
		return slot->pointer;
	match_thread(&search, search.inner_tid);
	if (!search.tid || proc_inner_tid(search.pid, waiter_tid) != waiter_tid) {
		search.tid = 0;
		proc_each_thread(search.pid, match_thread, &search);
	}
	SCOPED(buffer) name = {0};
	if (search.tid && proc_thread_name(search.pid, search.tid, &name))
		slot->pointer = text_format("%s (%" PRIu32 ")", buffer_text(&name), search.tid);
	return slot->pointer;
}

// Registers do not say which system call it is, so the frames must confirm it.
static bool read_call(const pc_walk *walk, struct futex_call *call)
{
	if (walk->flags & PC_WALK_THREAD_STILL)
		return futex_call_read((uint32_t)walk->pid, (uint32_t)walk->tid, call);
	static const unsigned x86_64[] = {5, 4, 1}, arm64[] = {0, 1, 2}; // of the first three arguments
	const unsigned *numbers = walk->arch == PC_ARCH_ARM64 ? arm64 : x86_64;
	*call = (struct futex_call){walk->registers[numbers[0]], (uint32_t)walk->registers[numbers[1]],
	                            walk->registers[numbers[2]]};
	bool is_in_kernel = walk->frame_count > 1 || walk->woken_tid;
	return is_in_kernel && (walk->arch == PC_ARCH_X86_64 || walk->arch == PC_ARCH_ARM64) &&
	       walk->known >> numbers[0] & 1;
}

static bool is_wait(const struct futex_call *call)
{
	int command = (int)call->operation & FUTEX_CMD_MASK;
	return call->address >= LOWEST_ADDRESS && call->address % 4 == 0 &&
	       (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI);
}

static uint64_t hash_frames(const pc_frame *frames, size_t count)
{
	return hash_bytes(0, frames, count * sizeof *frames);
}

static void take_wake(struct process *process, const pc_walk *walk, uint64_t futex_addr,
                      const pc_sample_event *waker)
{
	uint64_t lock_addr = lock_identify(&process->view, futex_addr).abs_addr;
	const struct waiter *waiter = map_pointer(&process->waiters, walk->woken_tid);
	uint64_t start_ns = waiter && waiter->lock.abs_addr == lock_addr ? waiter->since_ns : walk->time_ns;
	ledger_wake(&process->ledger,
	            &(struct lock_event){lock_addr, NULL, walk->woken_tid, start_ns, walk->time_ns}, waker);
}

static void take_wait(struct process *process, const pc_walk *walk, const struct futex_call *call,
                      const pc_sample_event *user)
{
	struct lock_identity lock = lock_identify(&process->view, call->address);
	enum lock_code code =
		lock.is_gil ? CODE_LOCK : lock_classify(&process->view, call, user->frames, user->frame_count);
	if (!code)
		return;
	bool is_still = walk->flags & PC_WALK_THREAD_STILL;
	struct waiter waiter = {lock, hash_frames(walk->frames, walk->frame_count), walk->time_ns,
	                        is_still ? 0 : walk->time_ns, .has_ledger = walk->flags & PC_WALK_WAKES_TOO};
	if (is_still && code == CODE_MUTEX)
		waiter.owner = describe_owner(process, (uint32_t)walk->tid, call->address);
	map_insert(&process->waiters, walk->tid)->pointer = mem_copy(&waiter, sizeof waiter);
}

static uint32_t walk_stack(void *state, pc_walk *walk, pc_walk_fn *next, void *next_context)
{
	struct futex_call call;
	bool has_call = walk->tid && read_call(walk, &call);
	uint32_t kernel_count = walk->frame_count - 1, result = next(next_context, walk);
	struct process *process = get_process(state, walk->pid);
	pc_sample_event user = {.flags = result == PC_WALK_COMPLETE ? 0 : PC_SAMPLE_TRUNCATED,
	                        .tid = walk->tid,
	                        .frames = walk->frames + kernel_count,
	                        .frame_count = walk->frame_count - kernel_count};
	forget_waiter(process, walk->tid);
	if (has_call && walk->woken_tid)
		take_wake(process, walk, call.address, &user);
	else if (has_call && is_wait(&call))
		take_wait(process, walk, &call, &user);
	return result;
}

static bool is_blocked(const pc_sample_event *sample)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (text_equal(sample->labels[i].key, PC_LABEL_STATE))
			return sample->off_cpu_ns > 0 && text_equal(sample->labels[i].text, "blocked");
	return false;
}

static void add_to_sample(struct stage *stage, pc_sample_event *sample, int64_t count, const char *owner)
{
	stage->values.count = stage->labels.count = 0;
	for (size_t i = 0; i < sample->value_count; i++)
		vec_push(&stage->values, sample->values[i]);
	for (size_t i = 0; i < sample->label_count; i++)
		vec_push(&stage->labels, sample->labels[i]);
	vec_push(&stage->values, (pc_value){LOCK_CONTENTIONS, "count", count});
	vec_push(&stage->values, (pc_value){LOCK_DELAY, "nanoseconds", sample->off_cpu_ns});
	vec_push(&stage->labels, (pc_label){LOCK_LABEL, buffer_text(&stage->lock_name)});
	if (owner)
		vec_push(&stage->labels, (pc_label){LOCK_OWNER_LABEL, owner});
	sample->values = stage->values.items;
	sample->value_count = (uint16_t)stage->values.count;
	sample->labels = stage->labels.items;
	sample->label_count = (uint16_t)stage->labels.count;
}

static void note_missing_holders(struct stage *stage)
{
	pc_note_event note = {
		PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0),
		"the code that held each lock is missing, and only a pthread mutex names its owning "
		"thread: " LOCK_DELAY_CAUSED " needs the perf backend with BPF and cpu-clock. Run "
		"profcore as root, outside any container"};
	if (!stage->has_noted)
		stage->sink->emit(stage->sink, &note.header);
	stage->has_noted = true;
}

static void amend(void *state, pc_sample_event *sample)
{
	struct stage *stage = state;
	struct process *process = is_blocked(sample) ? map_pointer(&stage->processes, sample->pid) : NULL;
	struct waiter *waiter = process ? map_pointer(&process->waiters, sample->tid) : NULL;
	if (!waiter || waiter->frames_hash != hash_frames(sample->frames, sample->frame_count))
		return;
	buffer_cut(&stage->lock_name, 0);
	lock_add_name(&stage->lock_name, &waiter->lock);
	// A wait that weighs more than it lasted stands for others too, whose stacks were not taken.
	uint64_t end_ns = sample->header.time_ns, delay_ns = (uint64_t)sample->off_cpu_ns;
	uint64_t length_ns = MAX(MIN(delay_ns, end_ns - MIN(waiter->charged_ns, end_ns)), 1);
	int64_t count = waiter->is_counted ? 0 : (int64_t)((delay_ns + length_ns / 2) / length_ns);
	add_to_sample(stage, sample, count, waiter->owner);
	waiter->is_counted = true;
	waiter->charged_ns = end_ns;
	struct lock_event wait = {waiter->lock.abs_addr, buffer_text(&stage->lock_name), sample->tid,
	                          end_ns - length_ns, end_ns};
	if (waiter->has_ledger)
		ledger_charge(&process->ledger, &wait, sample->off_cpu_ns);
	else
		note_missing_holders(stage);
}

// In the order, and with the period, of pprof's contention profiles.
static void describe_values(pc_sink *sink)
{
	static const char *const names[] = {LOCK_CONTENTIONS, LOCK_DELAY, LOCK_DELAY_CAUSED};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		pc_value_event value = {PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0),
		                        names[i],
		                        i ? "nanoseconds" : "count",
		                        {0, 1, LOCK_CONTENTIONS, "count"}};
		sink->emit(sink, &value.header);
	}
	sink->emit(sink,
	           &(pc_run_event){PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .default_value = LOCK_DELAY}.header);
}

static void *open_stage(void *host, const pc_recording *recording, pc_sink *sink)
{
	if (!recording->off_cpu || recording->target == PC_TARGET_FILE ||
	    !((const pc_host *)host)->option_number(host, "locks"))
		return NULL;
	describe_values(sink);
	return mem_copy(&(struct stage){sink, {host}}, sizeof(struct stage));
}

static void close_stage(void *state)
{
	struct stage *stage = state;
	map_each (slot, &stage->processes)
		process_destroy(slot->pointer);
	map_deinit(&stage->processes);
	module_names_deinit(&stage->names);
	buffer_deinit(&stage->lock_name);
	vec_deinit(&stage->values);
	vec_deinit(&stage->labels);
	free(stage);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "locks",
	     .help = "As --off-cpu, and also record who waited for which lock, and who held it",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no",
	     .flag = "--locks",
	     .implies = "record.off_cpu=yes backend-perf.wakes=yes"},
	};
	static const pc_stage stage = {sizeof stage, 0, open_stage, observe, walk_stack, amend, close_stage};
	static const pc_interface interfaces[] = {{PC_STAGE, &stage}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "stage-locks",
		.summary = "Finds the waits for locks, names the locks, and charges the waits to their holders",
		.interfaces = interfaces,
		.priority = 100, // outside the runtimes' stage, so that holders' stacks have their scripts' frames
		PC_OPTIONS(options),
	};
	return &plugin;
}
