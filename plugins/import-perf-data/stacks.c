#include "stacks.h"

#include "importing/perf_events.h"

enum {
	BRANCH_CALL_STACK = 1 << 11,
	// No record has room for more: each frame takes at least a word of its 64 KB.
	MAX_FRAMES = 32768,
};

void stacks_deinit(struct stacks *stacks)
{
	namer_deinit(&stacks->namer);
	frame_list_deinit(&stacks->frames);
}

static void add_address(struct stacks *stacks, unsigned mode, uint64_t kind, uint64_t abs_addr)
{
	pc_sink *sink = stacks->namer.sink;
	pc_frame frame = {kind, {abs_addr}};
	if (mode == PERFREC_MODE_GUEST_KERNEL || mode == PERFREC_MODE_GUEST_USER ||
	    mode == PERFREC_MODE_HYPERVISOR) {
		// Such an address means nothing in this machine's mappings.
		if (kind == PC_FRAME_RETURN)
			return;
		frame = pc_named_frame(sink, mode == PERFREC_MODE_HYPERVISOR ? "[hypervisor]" : "[guest]",
		                       PC_CATEGORY_OTHER);
	} else if (mode == PERFREC_MODE_KERNEL && !sink->find_mapping(sink, PC_ALL_PROCESSES, abs_addr)) {
		frame = namer_frame(&stacks->namer, &(struct printed_frame){.category = PC_CATEGORY_KERNEL,
		                                                            .has_address = true,
		                                                            .address = abs_addr});
	}
	vec_push(&stacks->frames, frame);
}

// Returns whether there were user frames.
static bool add_chain(struct stacks *stacks, struct cursor chain, unsigned mode, bool only_leaf_of_user)
{
	bool has_user_frames = false;
	size_t count = 0;
	for (struct cursor addresses; perfrec_next_chain_part(&chain, &mode, &addresses);) {
		count += addresses.size / sizeof(uint64_t);
		if (!mode) {
			stacks->deferred_count++;
			stacks->is_truncated = true;
			continue;
		}
		for (uint64_t kind = PC_FRAME_INSTRUCTION; cursor_left(&addresses); kind = PC_FRAME_RETURN) {
			uint64_t abs_addr = cursor_u64(&addresses);
			if (mode == PERFREC_MODE_USER && kind == PC_FRAME_RETURN && only_leaf_of_user)
				break;
			if (abs_addr || kind == PC_FRAME_INSTRUCTION)
				add_address(stacks, mode, kind, abs_addr);
			has_user_frames |= mode == PERFREC_MODE_USER;
		}
	}
	stacks->is_truncated |= count == PERF_MAX_CHAIN && !only_leaf_of_user;
	return has_user_frames;
}

// With --call-graph lbr, the branches are the calls that have not returned.
static void add_branches(struct stacks *stacks, struct cursor branches)
{
	while (cursor_left(&branches)) {
		add_address(stacks, PERFREC_MODE_USER, PC_FRAME_INSTRUCTION, cursor_u64(&branches));
		cursor_skip(&branches, 2 * sizeof(uint64_t));
	}
}

static void unwind(struct stacks *stacks, const struct perfrec_sample *sample, pc_walk *walk)
{
	pc_memory copy = {walk->registers[perfrec_stack_register(walk->arch)], sample->stack.size,
	                  sample->stack.data};
	vec_reserve(&stacks->frames, MAX_FRAMES);
	walk->memory = &copy;
	walk->memory_count = copy.length ? 1 : 0;
	walk->frames = stacks->frames.items;
	walk->frame_count = (uint32_t)stacks->frames.count;
	walk->frame_capacity = MAX_FRAMES;
	uint32_t result = stacks->namer.sink->unwind(stacks->namer.sink, walk);
	stacks->frames.count = walk->frame_count;
	stacks->is_truncated = result != PC_WALK_COMPLETE;
	stacks->short_copy_count += result == PC_WALK_NO_MEMORY && copy.length;
}

static void name_from_simpleperf(struct stacks *stacks, uint64_t pid, pc_frame *frame)
{
	pc_sink *sink = stacks->namer.sink;
	uint64_t abs_addr = frame->abs_addr - (frame->kind == PC_FRAME_RETURN);
	const pc_mapping *mapping =
		frame->kind == PC_FRAME_LOCATION ? NULL : sink->find_mapping(sink, pid, abs_addr);
	const struct simpleperf_file *file =
		mapping ? simpleperf_file_of(&stacks->recording->simpleperf, mapping->module->path) : NULL;
	if (!file || !file->is_used)
		return;
	uint64_t rel_addr = abs_addr - mapping->start + mapping->rel_addr;
	// An interpreted method's address is its next instruction, which may be its first.
	rel_addr += file->type == SIMPLEPERF_DEX && frame->kind == PC_FRAME_RETURN;
	const struct simpleperf_symbol *found =
		simpleperf_symbol_at(file, rel_addr + mapping->module->image_base);
	if (!found)
		return;
	pc_symbol symbol = {namer_readable(&stacks->namer, found->name)};
	pc_location location = {sizeof location,
	                        PC_LOCATION_HAS_ADDRESS,
	                        mapping->module,
	                        rel_addr,
	                        .symbols = &symbol,
	                        .symbol_count = 1,
	                        .category = file->type >= SIMPLEPERF_DEX ? PC_CATEGORY_JIT : 0};
	if (file->type == SIMPLEPERF_SYMBOL_MAP)
		location = (pc_location){sizeof location, .symbols = &symbol, .symbol_count = 1,
		                         .category = PC_CATEGORY_JIT};
	*frame = (pc_frame){PC_FRAME_LOCATION, .location = sink->intern_location(sink, &location)};
}

void stacks_read(struct stacks *stacks, const struct perfrec_sample *sample, const struct perfrec_attr *attr,
                 unsigned mode)
{
	stacks->frames.count = 0;
	stacks->is_truncated = false;
	mode = mode ? mode : PERFREC_MODE_USER;
	bool has_calls = (attr->branch_sample_type & BRANCH_CALL_STACK) && sample->branches.size;
	bool has_user_frames = add_chain(stacks, sample->chain, mode, has_calls);

	pc_walk walk = {sizeof walk};
	bool has_copy = (attr->sample_type & PERFREC_STACK_USER) && sample->register_abi && !has_user_frames;
	bool can_unwind = has_copy && perfrec_start_walk(sample, attr, stacks->recording->machine, &walk);
	if (!stacks->frames.count && (attr->sample_type & PERFREC_IP) &&
	    !(can_unwind && mode == PERFREC_MODE_USER))
		add_address(stacks, mode, PC_FRAME_INSTRUCTION, sample->ip);
	if (can_unwind) {
		unwind(stacks, sample, &walk);
	} else if (has_copy) {
		stacks->unknown_cpu_count++;
		stacks->is_truncated = true;
	} else if (has_calls) {
		add_branches(stacks, sample->branches);
	}
	if (stacks->recording->simpleperf.files.count)
		vec_each (frame, &stacks->frames)
			name_from_simpleperf(stacks, sample->origin.pid, frame);
}

void stacks_finish(const struct stacks *stacks)
{
	pc_sink *sink = stacks->namer.sink;
	if (stacks->short_copy_count)
		emit_note(sink,
		          "%" PRIu64 " stacks go on beyond perf's copy; `--call-graph dwarf,65528` copies the most",
		          stacks->short_copy_count);
	if (stacks->unknown_cpu_count)
		emit_note(sink,
		          "%" PRIu64
		          " stacks were not unwound, as the recording's CPU type is unknown or not supported; "
		          "import the output of `perf script`",
		          stacks->unknown_cpu_count);
	if (stacks->deferred_count)
		emit_note(sink,
		          "%" PRIu64
		          " stacks lack their user frames, which were deferred; record without `defer`, or "
		          "import the output of `perf script`",
		          stacks->deferred_count);
}
