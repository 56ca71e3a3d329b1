// Reads the frames of Ruby's reference interpreter:
//
//     frames.c   from a thread to its frames: the capture plan, and the walk that it serves
//     methods.c  from a frame to its method, file and line
//     classes.c  the names of classes
//     objects.c  strings, arrays and the table of symbols
//     yjit.c     steps over the native frame of compiled code
#pragma once

#include "runtime/functions.h"
#include "runtime/interpreter.h"

// What differs between versions (vm_core.h).
struct ruby_layout {
	const char *version; // how ruby_version starts
	unsigned frame_size;
	unsigned body_lines;    // insns_info, in the body of an instruction sequence
	unsigned last_operator; // ids up to this one are their own serial numbers
	unsigned class_path;    // in a class, or 0
	bool is_oldest;         // 3.1 has small strings' lengths in their flags, and first lines as objects
};

// Offsets and flags that all versions share.
enum {
	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	CONTEXT_THREAD = 48,
	FRAME_PC = 0,
	FRAME_SEQUENCE = 16,
	FRAME_ENVIRONMENT = 32,
	SEQUENCE_BODY = 16,
	BODY_EXTENT = 96,
	METHOD_EXTENT = 40,
	TYPE_MASK = 0x1f, // of an object's flags
	// The type and subtype of the interpreter's own objects.
	INTERNAL_TYPE_MASK = 0xf01f,
	TYPE_METHOD_ENTRY = 0x601a,
	// A method that has matched a pattern keeps the match in one of these, which points to its entry.
	TYPE_MATCH_HOLDER = 0x201a,
	MATCH_HOLDER_METHOD = 8,
};

struct ruby {
	const pc_runtime_process *process;
	struct interpreter_code code;
	const struct ruby_layout *layout;
	// From the thread pointer to the thread's context: add each to the address, and read a word there.
	uint64_t context_path[3];
	size_t context_path_length;
	uint64_t collector_flags; // abs_addr, or 0
	uint64_t symbol_table;    // abs_addr, or 0
	uint64_t object_class;    // abs_addr of the variable that points to it
	bool has_sought_symbol_table;
	struct location_cache locations;
	struct function_cache functions;
	struct map jit_callers; // the return addresses of calls into compiled code
};

bool ruby_plan_capture(void *ruby, uint64_t thread_pointer, pc_capture_plan *plan);
uint32_t ruby_read_frames(void *ruby, const pc_walk *walk, pc_script_stack *stack);
uint32_t ruby_step(void *ruby, pc_walk *walk, uint32_t depth);

// For a method or block that is written in Ruby, and for a method that is written in C. A block's
// `method_entry` is 0.
const pc_location *ruby_locate_code(struct ruby *ruby, uint64_t sequence, uint64_t pc, uint64_t method_entry);
const pc_location *ruby_locate_method(struct ruby *ruby, uint64_t method_entry);

// These append.
bool ruby_read_text(const struct ruby *ruby, uint64_t object, struct buffer *out);
bool ruby_read_id(struct ruby *ruby, uint64_t id, struct buffer *out);
// "Class#" or "Class.", or nothing where that is not known.
void ruby_read_owner(struct ruby *ruby, uint64_t owner, struct buffer *out);
// 0 if there is no such item, or `object` is no array.
uint64_t ruby_array_item(const struct ruby *ruby, uint64_t object, uint64_t index);
