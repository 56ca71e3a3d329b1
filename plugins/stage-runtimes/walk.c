#include "stage.h"

#include "base/text.h"

struct journey {
	struct stage *stage;
	const struct process *process;
	pc_walk *walk;
	pc_walk_fn *next;
	void *next_context;
};

static uint64_t stack_pointer(const pc_walk *walk)
{
	unsigned sp = walk->arch == PC_ARCH_ARM64 ? PC_ARM64_SP : PC_X86_64_RSP;
	return walk->known >> sp & 1 ? walk->registers[sp] : 0;
}

static uint32_t step_natively(const struct journey *journey)
{
	pc_walk *walk = journey->walk;
	uint32_t capacity = walk->frame_capacity, count = walk->frame_count, result = PC_WALK_FULL;
	// One step may pass over a function, and then gives two frames.
	for (uint32_t room = 1; room <= 2 && result == PC_WALK_FULL && walk->frame_count == count; room++) {
		walk->frame_capacity = MIN(count + room, capacity);
		result = journey->next(journey->next_context, walk);
	}
	walk->frame_capacity = capacity;
	return result == PC_WALK_FULL && walk->frame_count > count ? PC_STEP_TAKEN : result;
}

static uint32_t step(const struct journey *journey, uint32_t depth)
{
	vec_each (reader, &journey->process->readers) {
		const pc_runtime *call = &(*reader)->runtime->call;
		uint32_t result = call->step ? call->step((*reader)->state, journey->walk, depth) : PC_STEP_NOT_MINE;
		if (result == PC_STEP_NOT_MINE)
			continue;
		// The system's chain belongs to the registers from before.
		journey->walk->chain_count = 0;
		return result;
	}
	return step_natively(journey);
}

// Walks to the end, and leaves the frames that are not the kernel's in stage->frames too, with their stack
// pointers.
static uint32_t walk_native_stack(const struct journey *journey)
{
	pc_walk *walk = journey->walk;
	placed_frames *frames = &journey->stage->frames;
	uint32_t first = walk->frame_count - 1, result = PC_STEP_TAKEN;
	frames->count = 0;
	for (uint32_t depth = 0; result == PC_STEP_TAKEN; depth++) {
		uint64_t sp = stack_pointer(walk);
		result = walk->frame_count < walk->frame_capacity && depth < PC_MAX_FRAMES ? step(journey, depth)
		                                                                           : PC_WALK_FULL;
		for (size_t i = first + frames->count; i + 1 < walk->frame_count; i++)
			vec_push(frames, (struct placed_frame){walk->frames[i], sp});
	}
	if (first + frames->count < walk->frame_count)
		vec_push(frames, (struct placed_frame){walk->frames[walk->frame_count - 1], stack_pointer(walk)});
	return result;
}

// Much faster, and does the same. Fails, changing nothing, where a reader must see each frame or an unwinder
// gives no stack pointers.
static bool walk_at_once(const struct journey *journey, const pc_walk *start, uint32_t *result)
{
	vec_each (reader, &journey->process->readers)
		if ((*reader)->runtime->call.step)
			return false;
	struct stage *stage = journey->stage;
	pc_walk *walk = journey->walk;
	uint32_t first = walk->frame_count - 1;
	pc_frame first_frame = walk->frames[first];
	vec_reserve(&stage->stack_pointers, walk->frame_capacity);
	walk->stack_pointers = stage->stack_pointers.items;
	walk->stack_pointers[first] = stack_pointer(walk);
	walk->stack_pointer_count = walk->frame_count;
	*result = journey->next(journey->next_context, walk);
	if (walk->stack_pointer_count != walk->frame_count) {
		*walk = *start;
		walk->frames[first] = first_frame;
		return false;
	}
	walk->stack_pointers = NULL;
	walk->stack_pointer_count = 0;
	vec_resize(&stage->frames, walk->frame_count - first);
	for (size_t i = first; i < walk->frame_count; i++)
		stage->frames.items[i - first] =
			(struct placed_frame){walk->frames[i], stage->stack_pointers.items[i]};
	return true;
}

static bool is_generated(const struct reader *reader, pc_frame frame)
{
	const pc_mapping *mapping =
		frame.kind == PC_FRAME_LOCATION ? NULL : reader->table.find_mapping(&reader->table, frame.abs_addr);
	return mapping && mapping->module && mapping->module->kind == PC_MODULE_JIT;
}

// Gives the innermost frame of the interpreter's loop, or NULL.
static struct placed_frame *assign_roles(const struct reader *reader, const placed_frames *frames)
{
	struct placed_frame *innermost = NULL;
	vec_each (placed, frames) {
		pc_frame frame = placed->frame;
		placed->role =
			frame.kind == PC_FRAME_LOCATION
				? PC_CODE_FOREIGN
				: reader->runtime->call.role(reader->state, frame.abs_addr - (frame.kind == PC_FRAME_RETURN));
		// Python's own support for perf calls the loop through a generated stub, named for the same function.
		if (placed > frames->items && placed[-1].role == PC_CODE_LOOP && is_generated(reader, frame))
			placed->role = PC_CODE_INTERNAL;
		if (!innermost && placed->role == PC_CODE_LOOP)
			innermost = placed;
	}
	return innermost;
}

static const pc_location *mark(struct stage *stage, const char *label)
{
	return pc_named_frame(stage->sink, label, PC_CATEGORY_OTHER).location;
}

// An extension may have called the collector, as well as be called by it.
static void place_activity(pc_script_stack *script, placed_frames *frames)
{
	if (script->frame_count < 2 || script->frames->flags != PC_SCRIPT_ACTIVITY)
		return;
	struct placed_frame *placed = frames->items, *end = placed + frames->count;
	while (placed < end && placed->role == PC_CODE_FOREIGN)
		placed++;
	if (placed == end || placed->role != PC_CODE_INTERNAL)
		return;
	*placed = (struct placed_frame){{PC_FRAME_LOCATION, .location = script->frames->location}, placed->sp};
	script->frames++;
	script->frame_count--;
}

static uint32_t add_script(struct stage *stage, const struct reader *reader, const pc_walk *walk,
                           uint32_t native_result)
{
	const pc_runtime *call = &reader->runtime->call;
	if (!stage->script_frames) {
		stage->script_frames = mem_resize(NULL, PC_MAX_FRAMES, sizeof(pc_script_frame));
		stage->gap = mark(stage, "[native frames left out]");
	}
	pc_script_stack script = {stage->script_frames, 0, PC_MAX_FRAMES};
	bool is_readable = reader->has_plan && (walk->captured_count || (walk->flags & PC_WALK_THREAD_STILL));
	uint32_t result = is_readable ? call->read_frames(reader->state, walk, &script) : PC_WALK_NO_MEMORY;
	struct placed_frame *loop = assign_roles(reader, &stage->frames);
	if (!script.frame_count) {
		if (loop && result != PC_WALK_COMPLETE) {
			AUTO_FREE char *label = text_format("[%s frames not captured]", call->name);
			loop->frame = (pc_frame){PC_FRAME_LOCATION, .location = mark(stage, label)};
		}
		return native_result;
	}
	place_activity(&script, &stage->frames);
	weave(&(struct weaving){&stage->frames, &script, native_result == PC_WALK_COMPLETE,
	                        result == PC_WALK_COMPLETE, stage->gap},
	      &stage->woven);
	placed_frames spare = stage->frames;
	stage->frames = stage->woven;
	stage->woven = spare;
	return result == PC_WALK_COMPLETE ? native_result : result;
}

// `start` is the walk as it began.
static uint32_t add_scripts(struct stage *stage, struct process *process, pc_walk *start, pc_walk *walk,
                            uint32_t result)
{
	if (!start->thread_pointer)
		start->thread_pointer = memory_thread_pointer(walk->tid ? walk->tid : walk->pid);
	process_plan(stage, process, start->thread_pointer);
	vec_each (reader, &process->readers)
		if ((*reader)->runtime->call.read_frames)
			result = add_script(stage, *reader, start, result);
	walk->frame_count = start->frame_count - 1;
	vec_each (placed, &stage->frames) {
		if (walk->frame_count == walk->frame_capacity)
			return PC_WALK_FULL;
		walk->frames[walk->frame_count++] = placed->frame;
	}
	return result;
}

uint32_t stage_walk(void *state, pc_walk *walk, pc_walk_fn *next, void *next_context)
{
	struct stage *stage = state;
	struct process *process = map_pointer(&stage->processes, walk->pid);
	if (!process || walk->arch != process->readers.items[0]->table.arch)
		return next(next_context, walk);
	threads_tidy(&stage->threads);
	sampled_memory_begin(&stage->sampled, walk);
	stage->has_read_now = false;
	walk->stack_pointer_count = 0; // they would not match the frames that we leave
	pc_walk start = *walk;
	struct journey journey = {stage, process, walk, next, next_context};
	uint32_t result;
	if (!walk_at_once(&journey, &start, &result))
		result = walk_native_stack(&journey);
	bool has_scripts = false, has_compiler = false;
	vec_each (reader, &process->readers) {
		has_scripts |= (*reader)->runtime->call.read_frames != NULL;
		has_compiler |= !(*reader)->runtime->call.read_frames;
	}
	if (has_scripts)
		result = add_scripts(stage, process, &start, walk, result);
	// Nothing that is copied with a sample proves that compiled code is still what it was.
	process_judge_urgency(stage, process, stage->has_read_now || has_compiler);
	threads_keep_stack(&stage->threads, walk);
	stage->sampled.walk = NULL;
	return result;
}
