// Reads PHP's frames (Zend/zend_compile.h).
#pragma once

#include "runtime/functions.h"
#include "runtime/interpreter.h"

// What differs between versions.
struct php_layout {
	uint32_t module_api;
	unsigned current_frame; // in executor_globals
	unsigned function_file; // the first line and the last follow it
};

struct php {
	const pc_runtime_process *process;
	struct interpreter_code code;
	struct code_range collector;
	const struct php_layout *layout;
	// A thread-safe (ZTS) build has executor_globals in a block for each thread, to which `block_slot` leads.
	int64_t block_slot;
	uint64_t globals; // from the block's start, or else an abs_addr
	struct location_cache locations;
	struct function_cache functions;
};

bool php_plan_capture(void *php, uint64_t thread_pointer, pc_capture_plan *plan);
uint32_t php_step(void *php, pc_walk *walk, uint32_t depth);
uint32_t php_read_frames(void *php, const pc_walk *walk, pc_script_stack *stack);
