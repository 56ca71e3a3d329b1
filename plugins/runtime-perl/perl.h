// Reads Perl's frames (cop.h and sv.h):
//
//     frames.c  from a thread to its contexts: the capture plan, and the walk that it serves
//     names.c   from a sub and a statement to a name, file and line
#pragma once

#include "runtime/interpreter.h"

enum {
	VALUE_BODY = 0,
	// In the body of a sub.
	SUB_PACKAGE = 32,
	SUB_GLOB = 56, // or its name
	SUB_SERIAL = 88,
	SUB_FLAGS = 92,
	SUB_DEPTH = 96,
	STATEMENT_LINE = 36,
	STATEMENT_FILE = 48,
	STATEMENT_SERIAL = 60,
};

#define SUB_EXTENT ((struct extent){SUB_PACKAGE, SUB_DEPTH + 8})
#define STATEMENT_EXTENT ((struct extent){STATEMENT_LINE - 4, STATEMENT_SERIAL + 4})

struct perl {
	const pc_runtime_process *process;
	struct interpreter_code code;
	unsigned version; // the 36 of 5.36
	// With threads, each has an interpreter, in which the next two are offsets. Else they are addresses.
	int64_t interpreter_slot;
	uint64_t current_statement, current_stack;
	unsigned context_size, context_sub;
	struct location_cache locations;
};

bool perl_plan_capture(void *perl, uint64_t thread_pointer, pc_capture_plan *plan);
uint32_t perl_read_frames(void *perl, const pc_walk *walk, pc_script_stack *stack);

// The body of a sub, as it was at the sample.
struct sampled_sub {
	uint64_t address;
	struct record fields;
};

// `sub` is NULL for code outside any, which is then called `label`.
const pc_location *perl_locate(struct perl *perl, const struct sampled_sub *sub, const char *label,
                               uint64_t statement);
