#include "stacks.h"

enum {
	SHORTCUT_BITS = 15
};

// Most frames were seen lately under the same parent. Then one probe replaces a search of the
// mappings and two hash lookups.
struct shortcut {
	uint64_t word;    // the frame's address or location
	uint64_t context; // the frame's kind and the version of the mappings; 0 in an empty slot
	uint32_t parent, node;
};

uint32_t stacks_frame(struct stacks *stacks, struct frame frame)
{
	uint64_t hash = hash_mix(hash_mix((uintptr_t)frame.location, (uintptr_t)frame.module), frame.address);
	struct row_search search = row_index_search(&stacks->frame_index, hash);
	uint32_t row;
	while (row_index_next(&stacks->frame_index, &search, &row)) {
		const struct frame *known = &stacks->frames.items[row];
		if (known->location == frame.location && known->module == frame.module &&
		    known->address == frame.address && known->is_placed == frame.is_placed)
			return row;
	}
	if (frame.module) {
		struct map_slot *slot = map_insert(&stacks->held, frame.module->about.id);
		slot->pointer = slot->pointer ? slot->pointer : module_hold(frame.module);
		stacks->has_jit |= frame.module->about.kind == PC_MODULE_JIT;
	}
	location_hold(frame.location);
	row = (uint32_t)stacks->frames.count;
	vec_push(&stacks->frames, frame);
	row_index_add(&stacks->frame_index, hash, row);
	return row;
}

uint32_t stacks_node(struct stacks *stacks, uint32_t parent, uint32_t frame)
{
	uint64_t hash = hash_mix(0, (uint64_t)parent << 32 | frame);
	struct row_search search = row_index_search(&stacks->node_index, hash);
	uint32_t row;
	while (row_index_next(&stacks->node_index, &search, &row))
		if (stacks->nodes.items[row].parent == parent && stacks->nodes.items[row].frame == frame)
			return row;
	row = (uint32_t)stacks->nodes.count;
	vec_push(&stacks->nodes, (pc_stack_row){parent, frame});
	row_index_add(&stacks->node_index, hash, row);
	return row;
}

static struct frame resolve(const pc_frame *frame, const struct spaces *spaces, const struct space *space)
{
	if (frame->kind == PC_FRAME_LOCATION)
		return (struct frame){frame->location};
	uint64_t abs_addr = frame_address(frame);
	const pc_mapping *mapping = spaces_find(spaces, space, abs_addr);
	if (!mapping)
		return (struct frame){.address = abs_addr};
	return (struct frame){NULL, module_of(mapping->module), abs_addr - mapping->start + mapping->rel_addr};
}

uint32_t stacks_add(struct stacks *stacks, uint32_t root, const pc_sample_event *sample,
                    const struct spaces *spaces)
{
	if (!stacks->shortcuts)
		stacks->shortcuts = NEW_ARRAY(struct shortcut, 1 << SHORTCUT_BITS);
	const struct space *space = spaces_get(spaces, sample->pid);
	// When the shared mappings change, every space gets a new version.
	uint64_t version = space ? space->version : spaces->shared.version;
	uint32_t node = root;
	uint64_t hash = hash_mix(version, root);
	for (size_t i = sample->frame_count; i--;) {
		const pc_frame *frame = &sample->frames[i];
		uint64_t word = frame->kind == PC_FRAME_LOCATION ? (uintptr_t)frame->location : frame->abs_addr;
		uint64_t context = version << 2 | (frame->kind + 1);
		// By the path rather than by the parent, so that no probe waits for the one before.
		hash = (word ^ hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
		struct shortcut *shortcut = &stacks->shortcuts[hash >> (64 - SHORTCUT_BITS)];
		if (shortcut->word != word || shortcut->context != context || shortcut->parent != node) {
			uint32_t row = stacks_frame(stacks, resolve(frame, spaces, space));
			*shortcut = (struct shortcut){word, context, node, stacks_node(stacks, node, row)};
		}
		node = shortcut->node;
	}
	return node;
}

uint32_t stacks_add_linked(struct stacks *stacks, uint32_t root, const pc_stack *stack)
{
	VEC(const pc_stack *) unknown = {0};
	const struct map_slot *known = NULL;
	uint64_t tag = root != PC_NO_ROW;
	for (; stack && !(known = map_find(&stacks->node_of_stack, (uintptr_t)stack | tag));
	     stack = stack->caller)
		vec_push(&unknown, stack);
	uint32_t node = known ? (uint32_t)known->number : root;
	while (unknown.count) {
		stack = unknown.items[--unknown.count];
		node = stacks_node(stacks, node, stacks_frame(stacks, (struct frame){stack->location}));
		map_insert(&stacks->node_of_stack, (uintptr_t)stack | tag)->number = node;
	}
	vec_deinit(&unknown);
	return node;
}

void stacks_deinit(struct stacks *stacks)
{
	map_deinit(&stacks->node_of_stack);
	vec_each (frame, &stacks->frames)
		location_release(frame->location);
	map_each (slot, &stacks->held)
		module_release(slot->pointer);
	map_deinit(&stacks->held);
	vec_deinit(&stacks->frames);
	vec_deinit(&stacks->nodes);
	row_index_deinit(&stacks->frame_index);
	row_index_deinit(&stacks->node_index);
	free(stacks->shortcuts);
}

struct module *frame_lookup_module(const struct frame *frame, uint64_t *rel_addr)
{
	const pc_location *location = frame->location;
	*rel_addr = location ? location->rel_addr : frame->address;
	if (location)
		return !location->symbol_count && (location->flags & PC_LOCATION_HAS_ADDRESS)
		           ? module_of(location->module)
		           : NULL;
	return frame->module && (frame->module->about.kind != PC_MODULE_JIT || frame->is_placed) ? frame->module
	                                                                                         : NULL;
}
