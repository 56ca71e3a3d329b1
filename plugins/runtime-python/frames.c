#include "python.h"

#include "runtime/planner.h"

enum {
	// A thread's id is the address of its control block, which is at its thread pointer or just below.
	THREAD_BLOCK_REACH = 4096,
	SHORT_LIST = 4,
	MAX_THREADS = 1 << 16,
	STATUS_ACTIVE = 1 << 4,
	FIRST_ENTRY_OWNER = 3, // frames with this owner or a later one are only entry marks
	MAX_NAMED_THREADS = 4096,
};

#define NAME_LIFE_NS NS_PER_SECOND

static bool has_frame_in_call(const struct python *python)
{
	return !python->at[THREAD_FRAME];
}

// In a thread's state.
static uint64_t interpreter_offset(const struct python *python)
{
	return python->at[THREAD_NEXT] + sizeof(uint64_t);
}

static uint64_t collecting_offset(const struct python *python)
{
	return python->at[INTERPRETER_GC] + python->at[GC_COLLECTING];
}

enum {
	INTERPRETER = PLAN_FIRST_VARIABLE,
	THREAD,
	FRAME,
	OBJECT,
};

enum {
	AT_INTERPRETER = PLAN_FIRST_LABEL,
	AT_THREAD,
	AT_OWN_THREAD,
	AT_NEXT_INTERPRETER,
	AT_FRAME,
	AFTER_FIRST_SLOT,
};

// Goes to AT_OWN_THREAD if the state in THREAD is the sampled thread's and runs code. Moves THREAD on.
static void plan_thread_test(const struct python *python, struct planner *planner, unsigned if_unreadable,
                             unsigned otherwise)
{
	const uint64_t *at = python->at, start = python->thread_extent.start;
	plan_copy(planner, THREAD, start, extent_size(python->thread_extent), if_unreadable);
	plan_take(planner, THREAD, at[THREAD_NEXT] - start);
	plan_take(planner, OBJECT, at[THREAD_ID] - start);
	plan_if_below(planner, PLAN_THREAD_POINTER, OBJECT, 0, otherwise);
	plan_if_below(planner, OBJECT, PLAN_THREAD_POINTER, (uint64_t)(1 - THREAD_BLOCK_REACH), otherwise);
	plan_take(planner, INTERPRETER, interpreter_offset(python) - start);
	plan_take(planner, FRAME, at[has_frame_in_call(python) ? THREAD_CALL : THREAD_FRAME] - start);
	if (has_frame_in_call(python))
		plan_follow(planner, FRAME, FRAME, at[CALL_FRAME], otherwise);
	plan_if_equal(planner, FRAME, PLAN_ZERO, 0, otherwise);
	plan_go_to(planner, AT_OWN_THREAD);
}

// A thread's own variables may lack its state, as while the GIL is released, and then the lists are searched.
static void plan_thread_search(const struct python *python, struct planner *planner)
{
	const uint64_t *at = python->at;
	plan_set(planner, OBJECT, PLAN_ZERO, python->runtime);
	if (at[RUNTIME_GIL_HOLDER])
		plan_copy(planner, OBJECT, at[RUNTIME_GIL_HOLDER], 8, PLAN_END);
	for (unsigned i = 0; i < python->slot_count; i++) {
		plan_follow(planner, THREAD, PLAN_THREAD_POINTER, (uint64_t)python->slots[i], AFTER_FIRST_SLOT + i);
		plan_thread_test(python, planner, AFTER_FIRST_SLOT + i, AFTER_FIRST_SLOT + i);
		plan_label(planner, AFTER_FIRST_SLOT + i);
	}
	plan_set(planner, OBJECT, PLAN_ZERO, python->runtime);
	plan_follow(planner, INTERPRETER, OBJECT, at[RUNTIME_INTERPRETERS], PLAN_END);
	plan_go_to(planner, AT_INTERPRETER);
	plan_label(planner, AT_NEXT_INTERPRETER);
	plan_follow(planner, INTERPRETER, INTERPRETER, at[INTERPRETER_NEXT], PLAN_END);
	plan_label(planner, AT_INTERPRETER);
	plan_follow(planner, THREAD, INTERPRETER, at[INTERPRETER_THREADS], PLAN_END);
	plan_label(planner, AT_THREAD);
	plan_thread_test(python, planner, AT_NEXT_INTERPRETER, AT_THREAD);

	plan_label(planner, AT_OWN_THREAD);
	plan_copy(planner, INTERPRETER, collecting_offset(python), sizeof(uint32_t), PLAN_NEXT_STEP);
}

bool python_plan_capture(void *self, uint64_t thread_pointer, pc_capture_plan *plan)
{
	struct python *python = self;
	if (!python_find_layout(python))
		return false;
	struct planner planner = plan_begin(plan);
	struct extent frame = python->frame_extent, code = python->code_extent;
	plan_thread_search(python, &planner);
	plan_label(&planner, AT_FRAME);
	plan_copy(&planner, FRAME, frame.start, extent_size(frame), PLAN_END);
	plan_take(&planner, FRAME, python->at[FRAME_PREVIOUS] - frame.start);
	plan_take_bits(&planner, OBJECT, python->at[FRAME_CODE] - frame.start, PYTHON_REFERENCE_MASK);
	plan_copy(&planner, OBJECT, code.start, extent_size(code), AT_FRAME);
	plan_take(&planner, OBJECT, python->at[CODE_NAME] - code.start);
	plan_copy(&planner, OBJECT, python_hash_offset(python), 8, AT_FRAME);
	plan_go_to(&planner, AT_FRAME);
	return plan_finish(&planner);
}

struct thread_state {
	uint64_t call, frame;
	bool is_collecting;
};

static bool is_collecting(const struct python *python, uint64_t thread, const struct record *record)
{
	const pc_runtime_process *process = python->process;
	const uint64_t *at = python->at;
	uint64_t flag_addr = record_word(record, interpreter_offset(python)) + collecting_offset(python);
	uint32_t flag;
	if (!at[INTERPRETER_GC] || !process->read_sampled(process, flag_addr, &flag, sizeof flag) || flag != 1)
		return false;
	return at[THREAD_STATUS] ? record_word(record, at[THREAD_STATUS]) & STATUS_ACTIVE
	                         : sampled_word(process, python->runtime + at[RUNTIME_GIL_HOLDER]) == thread;
}

// Gives false for another thread's state, and for one that runs no code.
static bool take_state(const struct python *python, uint64_t thread, const struct record *record,
                       uint64_t thread_pointer, struct thread_state *state)
{
	const uint64_t *at = python->at;
	if (thread_pointer - record_word(record, at[THREAD_ID]) >= THREAD_BLOCK_REACH)
		return false;
	state->call = at[THREAD_CALL] ? record_word(record, at[THREAD_CALL]) : 0;
	state->frame = has_frame_in_call(python) ? sampled_word(python->process, state->call + at[CALL_FRAME])
	                                         : record_word(record, at[THREAD_FRAME]);
	state->is_collecting = state->frame && is_collecting(python, thread, record);
	return state->frame;
}

struct slot_search {
	uint64_t wanted;
	unsigned *left_to_skip;
};

static bool is_wanted_slot(const void *context, uint64_t value)
{
	const struct slot_search *search = context;
	return value == search->wanted && (*search->left_to_skip)-- == 0;
}

// Searching a long list would slow the program at each sample.
static void find_slots(struct python *python, uint64_t thread_pointer, uint64_t thread)
{
	python->has_sought_slots = true;
	while (python->slot_count < COUNT_OF(python->slots)) {
		struct slot_search search = {thread, &(unsigned){python->slot_count}};
		int64_t slot = find_thread_slot(python->process, thread_pointer, is_wanted_slot, &search);
		if (!slot)
			break;
		python->slots[python->slot_count++] = slot;
	}
	python->process->plan_again(python->process);
}

// Leaves state->frame 0 for a thread that runs no Python. Fails if the lists cannot be read to their ends.
static bool find_state(struct python *python, uint64_t thread_pointer, struct thread_state *state)
{
	const pc_runtime_process *process = python->process;
	const uint64_t *at = python->at;
	uint64_t interpreter, thread, link = python->runtime + at[RUNTIME_INTERPRETERS];
	struct record record;
	for (unsigned i = 0; i < python->slot_count; i++) {
		thread = sampled_word(process, thread_pointer + (uint64_t)python->slots[i]);
		if (record_read_sampled(&record, process, thread, python->thread_extent) &&
		    take_state(python, thread, &record, thread_pointer, state))
			return true;
	}
	for (size_t count = 0; count < MAX_THREADS; count++, link = interpreter + at[INTERPRETER_NEXT]) {
		if (!process->read_sampled(process, link, &interpreter, sizeof interpreter))
			return false;
		if (!interpreter)
			return true;
		for (thread = sampled_word(process, interpreter + at[INTERPRETER_THREADS]); thread;
		     thread = record_word(&record, at[THREAD_NEXT])) {
			if (++count > MAX_THREADS ||
			    !record_read_sampled(&record, process, thread, python->thread_extent))
				return false;
			if (!take_state(python, thread, &record, thread_pointer, state))
				continue;
			if (count > SHORT_LIST && !python->has_sought_slots)
				find_slots(python, thread_pointer, thread);
			return true;
		}
	}
	return false;
}

// The first frame of a thread from the module `threading` is a method of its Thread.
static void name_thread(struct python *python, const pc_walk *walk, uint64_t first_frame,
                        const pc_location *location)
{
	const char *function = location->symbols->name;
	if (strcmp(function,
	           python->minor >= 11 ? PYTHON_PREFIX "Thread._bootstrap" : PYTHON_PREFIX "_bootstrap") != 0)
		return;
	if (python->named_at_ns.count > MAX_NAMED_THREADS)
		map_deinit(&python->named_at_ns);
	uint64_t *named_at_ns = &map_insert(&python->named_at_ns, walk->tid)->number;
	if (*named_at_ns && walk->time_ns - *named_at_ns < NAME_LIFE_NS)
		return;
	*named_at_ns = walk->time_ns;
	uint64_t thread =
		target_word(python->process, first_frame + python->at[FRAME_LOCALS]) & PYTHON_REFERENCE_MASK;
	SCOPED(buffer) name = {0};
	if (python_read_text(python, python_attribute(python, thread, "_name"), &name))
		python->process->name_thread(python->process, buffer_text(&name));
}

// From 3.12, a frame of its own on the native stack marks each entry.
static bool is_entry_mark(const struct python *python, const struct record *frame)
{
	return python->minor >= 12 && record_number(frame, python->at[FRAME_ENTRY], 1) >= FIRST_ENTRY_OWNER;
}

static bool is_entry(const struct python *python, const struct record *frame)
{
	return python->minor < 11 || (python->minor == 11 && record_number(frame, python->at[FRAME_ENTRY], 1));
}

uint32_t python_read_frames(void *self, const pc_walk *walk, pc_script_stack *stack)
{
	struct python *python = self;
	const pc_runtime_process *process = python->process;
	struct thread_state state = {0};
	if (!walk->thread_pointer || !find_state(python, walk->thread_pointer, &state))
		return PC_WALK_NO_MEMORY;
	if (state.is_collecting)
		script_push_collector(stack, &python->locations, PC_LANGUAGE_PYTHON);
	struct record frame;
	uint64_t outermost = 0, address = state.frame;
	for (uint32_t count = 0; address; count++, address = record_word(&frame, python->at[FRAME_PREVIOUS])) {
		if (count == stack->frame_capacity)
			return PC_WALK_FULL;
		if (!record_read_sampled(&frame, process, address, python->frame_extent))
			return PC_WALK_NO_MEMORY;
		if (is_entry_mark(python, &frame)) {
			script_mark_entry(stack, address);
			continue;
		}
		const pc_location *location = python_locate(python, &frame);
		if (location && !script_push(stack, location, false))
			return PC_WALK_FULL;
		outermost = location ? address : outermost;
		if (is_entry(python, &frame)) {
			script_mark_entry(stack, state.call);
			state.call = state.call ? sampled_word(process, state.call + python->at[CALL_PREVIOUS]) : 0;
		}
	}
	if (outermost)
		name_thread(python, walk, outermost, stack->frames[stack->frame_count - 1].location);
	return PC_WALK_COMPLETE;
}
