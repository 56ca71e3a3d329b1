#include "stage.h"

#include <errno.h>

enum {
	// A runtime that has not started after this many samples is asked only now and then.
	EAGER_PLAN_TRIES = 256,
	// A process is urgent at first, and then while about one walk in a hundred or more needs haste.
	UNREST_PER_HASTE = 100,
	URGENT_UNREST = 250,
	MOST_UNREST = 1000,
};

static void process_destroy(struct process *process)
{
	vec_each (reader, &process->readers)
		reader_close(*reader);
	vec_deinit(&process->readers);
	free(process);
}

static void end_process(struct stage *stage, uint64_t pid)
{
	struct process *process = map_pointer(&stage->processes, pid);
	if (!process)
		return;
	process_destroy(process);
	map_remove(&stage->processes, pid);
	registry_end_need(stage->registry, pid);
	threads_tidy(&stage->threads);
}

void processes_deinit(struct stage *stage)
{
	map_each (slot, &stage->processes)
		process_destroy(slot->pointer);
	map_deinit(&stage->processes);
}

static bool extend_plan(struct process *process, const struct reader *reader, uint64_t thread_pointer)
{
	pc_capture_plan longer = process->plan;
	if (!reader->runtime->call.plan_capture(reader->state, thread_pointer, &longer) ||
	    longer.step_count > PC_CAPTURE_MAX_STEPS)
		return false;
	process->plan = longer;
	return true;
}

// The readers' steps share one plan, so all of them write theirs anew.
static void drop_unwanted_plan(struct process *process)
{
	bool is_unwanted = false;
	vec_each (reader, &process->readers)
		is_unwanted |= (*reader)->wants_new_plan;
	if (!is_unwanted)
		return;
	process->plan.step_count = 0;
	vec_each (reader, &process->readers) {
		(*reader)->has_plan = (*reader)->wants_new_plan = false;
		(*reader)->plan_tries = 0;
	}
}

void process_plan(struct stage *stage, struct process *process, uint64_t thread_pointer)
{
	drop_unwanted_plan(process);
	vec_each (each, &process->readers) {
		struct reader *reader = *each;
		if (reader->has_plan || !reader->runtime->call.plan_capture ||
		    (++reader->plan_tries > EAGER_PLAN_TRIES && reader->plan_tries % EAGER_PLAN_TRIES))
			continue;
		// The main thread is the likeliest to run the script.
		reader->has_plan = extend_plan(process, reader, memory_thread_pointer(process->pid)) ||
		                   (thread_pointer && extend_plan(process, reader, thread_pointer));
		if (reader->has_plan)
			registry_set_need(stage->registry, process->pid, &process->plan, process->is_urgent);
	}
}

void process_judge_urgency(struct stage *stage, struct process *process, bool needed_haste)
{
	process->unrest =
		needed_haste ? MIN(process->unrest + UNREST_PER_HASTE, MOST_UNREST) : MAX(process->unrest, 1) - 1;
	bool is_urgent = process->unrest > (process->is_urgent ? 0 : URGENT_UNREST);
	if (is_urgent != process->is_urgent)
		registry_set_need(stage->registry, process->pid, NULL, is_urgent);
	process->is_urgent = is_urgent;
}

// V8 maps a part of its file again, with none of the rest around it.
static bool is_second_view(uint64_t pid, const pc_mapping *mapping)
{
	char magic[4];
	errno = 0;
	bool was_read = memory_read_now(pid, mapping->start - mapping->rel_addr, magic, sizeof magic);
	return was_read ? memcmp(magic, "\177ELF", sizeof magic) != 0 : errno == EFAULT;
}

// A process that has one runtime twice is read by the first.
static void add_reader(struct stage *stage, uint64_t pid, const struct runtime *runtime, uint64_t code_addr)
{
	struct process *process = map_pointer(&stage->processes, pid);
	for (size_t i = 0; process && i < process->readers.count; i++)
		if (process->readers.items[i]->runtime == runtime)
			return;
	const pc_mapping *mapping = stage->sink->find_mapping(stage->sink, pid, code_addr);
	struct reader *reader = mapping && mapping->module && !is_second_view(pid, mapping)
	                            ? reader_open(stage, runtime, pid, mapping)
	                            : NULL;
	if (!reader)
		return;
	if (!process) {
		process = map_insert(&stage->processes, pid)->pointer = NEW(struct process);
		process->pid = pid;
	}
	process->unrest = MOST_UNREST;
	process_judge_urgency(stage, process, true);
	vec_push(&process->readers, reader);
	process_plan(stage, process, 0);
}

static void close_unmapped(struct stage *stage, struct process *process)
{
	size_t kept = 0;
	vec_each (reader, &process->readers) {
		const pc_mapping *mapping =
			stage->sink->find_mapping(stage->sink, process->pid, (*reader)->code_addr);
		if (mapping && mapping->module && mapping->module->id == (*reader)->module_id)
			process->readers.items[kept++] = *reader;
		else
			reader_close(*reader);
	}
	process->readers.count = kept;
	if (!kept)
		end_process(stage, process->pid);
}

static void follow_mapping(struct stage *stage, const pc_mapping_event *event)
{
	struct process *process = map_pointer(&stage->processes, event->pid);
	if (process)
		close_unmapped(stage, process);
	if (!event->module || event->module->kind != PC_MODULE_FILE || event->pid == PC_ALL_PROCESSES)
		return;
	struct registry *registry = stage->registry;
	for (uint64_t found = registry_runtimes_in(registry, event->module); found; found &= found - 1)
		add_reader(stage, event->pid, &registry->runtimes.items[__builtin_ctzll(found)], event->start);
}

static void follow_process(struct stage *stage, const pc_process_event *event)
{
	if (event->change == PC_CHANGE_NAME)
		return;
	end_process(stage, event->pid);
	const struct process *parent = map_pointer(&stage->processes, event->parent_pid);
	if (event->change == PC_CHANGE_FORK && parent)
		vec_each (reader, &parent->readers)
			add_reader(stage, event->pid, (*reader)->runtime, (*reader)->code_addr);
}

void processes_observe(void *stage, const pc_event *event)
{
	if (event->type == PC_EVENT_MAPPING)
		follow_mapping(stage, (const pc_mapping_event *)event);
	else if (event->type == PC_EVENT_PROCESS)
		follow_process(stage, (const pc_process_event *)event);
}
