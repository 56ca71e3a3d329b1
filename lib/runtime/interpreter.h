// What the readers of interpreters share: telling the interpreter's own code, and reading sampled records.
#pragma once

#include "runtime/location_cache.h"
#include "runtime/target.h"

struct code_range {
	uint64_t start, size;
};

struct interpreter_code {
	const pc_runtime_process *process;
	struct code_range loop, rare_loop; // the second is what the compiler moved out of the first
	bool is_whole_module;              // else the interpreter is linked into some other program
};

// `module_word` is part of the name of any file that holds only the interpreter, such as "python".
struct interpreter_code interpreter_code_find(const pc_runtime_process *process, const char *loop_function,
                                              const char *module_word);
// Gives a pc_code_role.
uint32_t interpreter_code_role(const struct interpreter_code *code, uint64_t abs_addr);

// The bytes of an object from `start` up to `end`, which hold the fields that a reader needs.
struct extent {
	uint64_t start, end;
};

// Starts at a multiple of 8, and has room for a word at each offset.
struct extent extent_around(const uint64_t *offsets, size_t count);
#define EXTENT_AROUND(...) \
	extent_around((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static inline uint64_t extent_size(struct extent extent)
{
	return extent.end - extent.start;
}

struct record {
	struct extent extent;
	uint8_t bytes[PC_CAPTURE_MAX_PIECE];
};

// These fail for a null address.
bool record_read_sampled(struct record *record, const pc_runtime_process *process, uint64_t abs_addr,
                         struct extent extent);
bool record_read_now(struct record *record, const pc_runtime_process *process, uint64_t abs_addr,
                     struct extent extent);
// Whether the object is now as the record has it.
bool record_is_current(const struct record *record, const pc_runtime_process *process, uint64_t abs_addr);

static inline struct span record_span(const struct record *record)
{
	return (struct span){record->bytes, (size_t)extent_size(record->extent)};
}

// `offset` counts from the object's start.
static inline uint64_t record_number(const struct record *record, uint64_t offset, size_t size)
{
	return field_of(record_span(record), offset - record->extent.start, size);
}

static inline uint64_t record_word(const struct record *record, uint64_t offset)
{
	return record_number(record, offset, sizeof(uint64_t));
}

// For a cache's key, which is taken for each frame of each sample. Does half of hash_bytes's multiplications.
static inline uint64_t record_hash(const struct record *record, uint64_t hash)
{
	for (uint64_t offset = 0, word; offset < extent_size(record->extent); offset += sizeof word) {
		memcpy(&word, record->bytes + offset, sizeof word);
		hash = ((hash << 32 | hash >> 32) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return hash;
}

typedef bool slot_test_fn(const void *context, uint64_t value);

// Finds the thread's own variable that passes a test, and gives its distance from the thread pointer, which
// is the same in every thread. 0 if there is none.
int64_t find_thread_slot(const pc_runtime_process *process, uint64_t thread_pointer, slot_test_fn *test,
                         const void *context);

// Makes the last frame an entry, unless it is one already. `stack_addr` may be 0.
static inline void script_mark_entry(pc_script_stack *stack, uint64_t stack_addr)
{
	pc_script_frame *last = stack->frame_count ? &stack->frames[stack->frame_count - 1] : NULL;
	if (last && !(last->flags & PC_SCRIPT_ENTRY))
		*last = (pc_script_frame){last->location, PC_SCRIPT_ENTRY, stack_addr};
}

// False when the stack is full.
static inline bool script_push(pc_script_stack *stack, const pc_location *location, bool is_entry)
{
	if (stack->frame_count == stack->frame_capacity)
		return false;
	stack->frames[stack->frame_count++] = (pc_script_frame){location, is_entry ? PC_SCRIPT_ENTRY : 0};
	return true;
}

// The stack is still empty.
static inline void script_push_collector(pc_script_stack *stack, struct location_cache *locations,
                                         const char *language)
{
	stack->frames[stack->frame_count++] = (pc_script_frame){
		location_cache_mark(locations, language, "[garbage collector]"), PC_SCRIPT_ACTIVITY};
}
