#include "spaces.h"

static void clear(struct space *space)
{
	vec_each (mapping, &space->mappings)
		module_release(module_of(mapping->module));
	vec_deinit(&space->mappings);
}

static void remove_space(struct spaces *spaces, uint64_t pid)
{
	struct space *space = map_pointer(&spaces->by_pid, pid);
	if (!space)
		return;
	clear(space);
	free(space);
	map_remove(&spaces->by_pid, pid);
}

static struct space *space_for(struct spaces *spaces, uint64_t pid, uint64_t time_ns)
{
	if (pid == PC_ALL_PROCESSES)
		return &spaces->shared;
	struct map_slot *slot = map_insert(&spaces->by_pid, pid);
	if (!slot->pointer) {
		struct space fresh = {.pid = pid, .start_ns = time_ns, .version = ++spaces->last_version};
		slot->pointer = mem_copy(&fresh, sizeof fresh);
	}
	return slot->pointer;
}

// Generated code is for the same CPU as the rest of its process.
static const char *arch_of(const struct space *space)
{
	vec_each (mapping, &space->mappings)
		if (mapping->module->arch)
			return mapping->module->arch;
	return NULL;
}

// The description depends only on the events, so every set of spaces arrives at the same module.
static struct module *hold_jit_module(struct spaces *spaces, const struct space *space, const char *arch)
{
	AUTO_FREE char *name = text_format("[jit %" PRIu64 "]", space->pid);
	AUTO_FREE char *key =
		text_format("%" PRIu64 ":%" PRIu64 ":%" PRIu64, spaces->input_number, space->pid, space->start_ns);
	pc_module about = {sizeof about, PC_MODULE_JIT,   .path = name,
	                   .arch = arch, .file_key = key, .pid = space->pid};
	return modules_intern(spaces->modules, &about);
}

// The first mapping that ends after the address.
static size_t first_ending_after(const struct space *space, uint64_t abs_addr)
{
	size_t low = 0, high = space->mappings.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (space->mappings.items[middle].end <= abs_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// Takes over the caller's hold on the module. With no module, only makes the gap.
static void replace_range(struct space *space, pc_mapping fresh)
{
	size_t first = first_ending_after(space, fresh.start), end = first, count = space->mappings.count;
	while (end < count && space->mappings.items[end].start < fresh.end)
		end++;
	pc_mapping pieces[3];
	size_t piece_count = 0;
	if (first < end && space->mappings.items[first].start < fresh.start) {
		pc_mapping old = space->mappings.items[first];
		pieces[piece_count++] = (pc_mapping){old.start, fresh.start, old.rel_addr, old.module};
		module_hold(module_of(old.module));
	}
	if (fresh.module)
		pieces[piece_count++] = fresh;
	if (first < end && space->mappings.items[end - 1].end > fresh.end) {
		pc_mapping old = space->mappings.items[end - 1];
		pieces[piece_count++] =
			(pc_mapping){fresh.end, old.end, old.rel_addr + (fresh.end - old.start), old.module};
		module_hold(module_of(old.module));
	}
	for (size_t i = first; i < end; i++)
		module_release(module_of(space->mappings.items[i].module));
	vec_reserve(&space->mappings, count + piece_count);
	pc_mapping *items = space->mappings.items;
	memmove(items + first + piece_count, items + end, (count - end) * sizeof *items);
	copy_bytes(items + first, pieces, piece_count * sizeof *items);
	space->mappings.count = count - (end - first) + piece_count;
}

static void follow_mapping(struct spaces *spaces, const pc_mapping_event *event)
{
	struct space *space = space_for(spaces, event->pid, event->header.time_ns);
	bool is_jit = event->flags & PC_MAPPING_JIT;
	struct module *module =
		is_jit ? hold_jit_module(spaces, space, arch_of(space)) : module_hold(module_of(event->module));
	replace_range(space, (pc_mapping){event->start, event->end, is_jit ? event->start : event->rel_addr,
	                                  module ? &module->about : NULL});
	space->version = ++spaces->last_version;
	if (space == &spaces->shared)
		map_each (slot, &spaces->by_pid)
			((struct space *)slot->pointer)->version = ++spaces->last_version;
}

static void follow_process(struct spaces *spaces, const pc_process_event *event)
{
	if (event->change == PC_CHANGE_NAME)
		return;
	remove_space(spaces, event->pid);
	const struct space *parent = spaces_get(spaces, event->parent_pid);
	if (event->change != PC_CHANGE_FORK || !parent)
		return;
	struct space *child = space_for(spaces, event->pid, event->header.time_ns);
	vec_each (mapping, &parent->mappings) {
		bool is_jit = mapping->module->kind == PC_MODULE_JIT;
		struct module *module = is_jit ? hold_jit_module(spaces, child, mapping->module->arch)
		                               : module_hold(module_of(mapping->module));
		vec_push(&child->mappings,
		         (pc_mapping){mapping->start, mapping->end, mapping->rel_addr, &module->about});
	}
}

void spaces_follow(struct spaces *spaces, const pc_event *event)
{
	if (event->type == PC_EVENT_MAPPING)
		follow_mapping(spaces, (const pc_mapping_event *)event);
	else if (event->type == PC_EVENT_PROCESS)
		follow_process(spaces, (const pc_process_event *)event);
}

const struct space *spaces_get(const struct spaces *spaces, uint64_t pid)
{
	return map_pointer(&spaces->by_pid, pid);
}

static const pc_mapping *find_in(const struct space *space, uint64_t abs_addr)
{
	size_t index = first_ending_after(space, abs_addr);
	bool found = index < space->mappings.count && space->mappings.items[index].start <= abs_addr;
	return found ? &space->mappings.items[index] : NULL;
}

const pc_mapping *spaces_find(const struct spaces *spaces, const struct space *space, uint64_t abs_addr)
{
	const pc_mapping *own = space ? find_in(space, abs_addr) : NULL;
	return own ? own : find_in(&spaces->shared, abs_addr);
}

void spaces_deinit(struct spaces *spaces)
{
	map_each (slot, &spaces->by_pid) {
		clear(slot->pointer);
		free(slot->pointer);
	}
	map_deinit(&spaces->by_pid);
	clear(&spaces->shared);
	spaces->shared.version = ++spaces->last_version;
}
