// Reads CPython's frames:
//
//     layouts.c      where each version keeps its fields
//     frames.c       from a thread to its frames: the capture plan, and the walk that it serves
//     code.c         from a frame to its function, file and line
//     objects.c      strings, bytes and attributes
#pragma once

#include "runtime/functions.h"
#include "runtime/interpreter.h"

// A "call" is the record that 3.10 to 3.12 keep on the native stack for each call of the interpreter's loop.
enum python_field {
	RUNTIME_INTERPRETERS,
	RUNTIME_GIL_HOLDER, // before 3.12
	INTERPRETER_NEXT,
	INTERPRETER_THREADS,
	INTERPRETER_GC,
	GC_COLLECTING,
	THREAD_NEXT,
	THREAD_ID,
	THREAD_STATUS, // from 3.12
	THREAD_FRAME,  // but for 3.11 and 3.12
	THREAD_CALL,
	CALL_FRAME,
	CALL_PREVIOUS,
	FRAME_PREVIOUS,
	FRAME_CODE,
	FRAME_POSITION,
	FRAME_ENTRY, // in 3.11 a flag, and later the frame's owner
	FRAME_LOCALS,
	FRAME_COPY, // which copy of the bytecode runs, where each thread has its own
	CODE_FIRST_LINE,
	CODE_FILE,
	CODE_NAME,
	CODE_FULL_NAME,
	CODE_LINES,
	CODE_BYTECODE,
	CODE_COPIES,
	OBJECT_SIZE, // of the header that leads every object
	PYTHON_FIELD_COUNT,
};

struct python {
	const pc_runtime_process *process;
	struct interpreter_code code;
	uint64_t runtime, code_type, text_type, bytes_type; // abs_addr

	unsigned minor; // 0 until the layout is known
	bool is_free_threaded;
	uint64_t at[PYTHON_FIELD_COUNT];
	uint64_t type_keys; // where a class has the names of its instances' attributes
	// What is copied with a sample.
	struct extent thread_extent, frame_extent, code_extent;
	// Where threads keep their own state, from their thread pointer.
	int64_t slots[2];
	unsigned slot_count;
	bool has_sought_slots;

	struct location_cache locations;
	struct function_cache functions;
	struct map named_at_ns; // by tid
};

// Fails while the process is still loading, and with a note for a version that is not known.
bool python_find_layout(struct python *python);

bool python_plan_capture(void *python, uint64_t thread_pointer, pc_capture_plan *plan);
uint32_t python_read_frames(void *python, const pc_walk *walk, pc_script_stack *stack);

// As in the perf maps that Python itself writes.
#define PYTHON_PREFIX "py::"
// From 3.14 the low bits of a reference are a tag.
#define PYTHON_REFERENCE_MASK (~UINT64_C(7))

// NULL for a frame that Python's own tracebacks leave out.
const pc_location *python_locate(struct python *python, const struct record *frame);
// The line of the instruction at this byte of the bytecode, or 0.
uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, int64_t offset);

uint64_t python_type_of(const struct python *python, uint64_t object);
// Where a string keeps its hash.
uint64_t python_hash_offset(const struct python *python);
// These append a str as UTF-8, and the contents of a bytes.
bool python_read_text(const struct python *python, uint64_t object, struct buffer *out);
bool python_read_bytes(const struct python *python, uint64_t object, struct buffer *out);
// An attribute of an instance of a plain class, or 0.
uint64_t python_attribute(const struct python *python, uint64_t object, const char *name);
