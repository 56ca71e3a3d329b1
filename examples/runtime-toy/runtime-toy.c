// Adds a language: reads the frames of the interpreter in toy.c, and shows them in place of its loop.
#include "toy.h"
#include <profcore/profcore.h>
#include <profcore/runtime.h>
#include <stdlib.h>

struct reader {
	const pc_runtime_process *process;
	uint64_t current, loop, loop_size;
};

static void *open_reader(void *self, const pc_runtime_process *process)
{
	struct reader *reader = calloc(1, sizeof *reader);
	if (!reader)
		return NULL;
	reader->process = process;
	reader->current = process->find_symbol(process, "toy_current", NULL);
	reader->loop = process->find_symbol(process, "toy_run", &reader->loop_size);
	return reader;
}

// The list changes all the time, so it is copied at the moment of each sample.
static bool plan_capture(void *state, uint64_t thread_pointer, pc_capture_plan *plan)
{
	enum {
		ZERO = 1,
		FRAME
	};
	const struct reader *reader = state;
	const pc_capture_step steps[] = {
		{PC_CAPTURE_ADD, FRAME, ZERO, .number = reader->current},
		{PC_CAPTURE_COPY, .b = FRAME, .jump = 5, .length = sizeof(uint64_t)},
		{PC_CAPTURE_TAKE, FRAME, .number = UINT64_MAX},
		// Each frame starts with its caller. A null one jumps past the last step.
		{PC_CAPTURE_COPY, .b = FRAME, .jump = 3, .length = sizeof(struct toy_frame)},
		{PC_CAPTURE_TAKE, FRAME, .number = UINT64_MAX},
		{PC_CAPTURE_IF_EQUAL, ZERO, ZERO, .jump = -2},
	};
	size_t count = sizeof steps / sizeof *steps;
	if (plan->step_count + count > PC_CAPTURE_MAX_STEPS)
		return false;
	for (size_t i = 0; i < count; i++)
		plan->steps[plan->step_count++] = steps[i];
	return true;
}

static uint32_t read_frames(void *state, const pc_walk *walk, pc_script_stack *stack)
{
	const struct reader *reader = state;
	const pc_runtime_process *process = reader->process;
	struct toy_frame frame;
	if (!process->read_sampled(process, reader->current, &frame.caller, sizeof(uint64_t)))
		return PC_WALK_NO_MEMORY;
	while (frame.caller) {
		if (stack->frame_count == stack->frame_capacity)
			return PC_WALK_FULL;
		if (!process->read_sampled(process, (uintptr_t)frame.caller, &frame, sizeof frame))
			return PC_WALK_NO_MEMORY;
		frame.name[sizeof frame.name - 1] = '\0';
		pc_location location = {sizeof location, .symbols = &(pc_symbol){frame.name}, .symbol_count = 1,
		                        .language = "Toy"};
		// A real reader keeps what it holds, by the function's address. Once released, it serves this walk.
		const pc_location *held = process->hold_location(process, &location);
		process->release_location(process, held);
		stack->frames[stack->frame_count++] = (pc_script_frame){held, frame.caller ? 0 : PC_SCRIPT_ENTRY};
	}
	return PC_WALK_COMPLETE;
}

static uint32_t role(void *state, uint64_t abs_addr)
{
	const struct reader *reader = state;
	return abs_addr - reader->loop < reader->loop_size ? PC_CODE_LOOP : PC_CODE_FOREIGN;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const char *const symbols[] = {"toy_run", NULL};
	static const pc_runtime runtime = {
		sizeof runtime,
		.name = "Toy",
		.symbols = symbols,
		.open = open_reader,
		.close = free,
		.plan_capture = plan_capture,
		.read_frames = read_frames,
		.role = role,
	};
	static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "runtime-toy",
		.summary = "Reads the frames of a toy interpreter",
		.interfaces = interfaces,
	};
	return &plugin;
}
