// One process with V8 in it, and what the files of this plugin offer each other.
//
// The collector moves objects, and a sample is read a little after it was taken. So a frame is known by what
// moves least, its machine code or its bytecode, and a closure counts only if it leads to the same.
#pragma once

#include "base/cursor.h"
#include "generated/facts.h"
#include "generated/sites.h"
#include "layout.h"
#include "runtime/location_cache.h"

enum fact_kind {
	FACT_SCRIPT,
	FACT_FUNCTION,
	FACT_BYTECODE,
	FACT_CODE,
};

struct v8 {
	const pc_runtime_process *process;
	enum {
		V8_UNREAD,
		V8_KNOWN,
		V8_UNKNOWN
	} state;
	struct layout layout;
	uint64_t builtins_start, builtins_size; // the first is a rel_addr
	struct buffer bytecode_sizes;           // by the width of the operands, then by the opcode
	bool has_sought_sizes;

	uint64_t sample_ns;
	struct facts facts;
	struct location_cache locations;
	struct code_sites sites;
	struct map framed_builtins; // return addresses in builtins that have a frame like a function's
	struct map foreign_pages;   // from generated code that is not in V8's heap to when that was seen
};

// objects.c. A value is an integer or a pointer, with a tag in its low bits. Failures give 0.

enum {
	ARRAY_LENGTH = 8,
	ARRAY_ITEMS = 16,
	FIRST_TYPE_AFTER_STRINGS = 128,
};

static inline bool is_object(uint64_t value)
{
	return (value & 7) == 1 && value >> 16 && !(value >> 48);
}

static inline bool is_integer(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t integer_of(uint64_t value)
{
	return (int32_t)(value >> 32);
}

uint64_t object_field(const struct v8 *v8, uint64_t object, uint64_t offset);
uint64_t array_item(const struct v8 *v8, uint64_t array, uint64_t index);
// Gives NO_TYPE, since 0 is a type of string.
#define NO_TYPE 0x10000u
uint32_t object_type(const struct v8 *v8, uint64_t object);
uint32_t map_type(const struct v8 *v8, uint64_t map);
// Appends the contents of an array of bytes.
bool bytes_read(const struct v8 *v8, uint64_t array, struct buffer *out);
// Is given the pieces of a string in order. Characters have one byte or two.
typedef void string_piece_fn(void *context, struct span piece, size_t width);
bool string_visit(const struct v8 *v8, uint64_t string, uint32_t most_characters, string_piece_fn *visit,
                  void *context);
// Appends the start of a string, as UTF-8.
bool string_read(const struct v8 *v8, uint64_t string, struct buffer *out);

// scripts.c

struct script {
	struct fact fact;
	const char *file;
	int32_t first_line;
	struct span line_starts; // 32 bits each; empty if the source cannot be read
};

const struct script *script_at(struct v8 *v8, uint64_t object);
// 0 if it is not known.
uint32_t script_line(const struct script *script, uint32_t position);

// functions.c

// A SharedFunctionInfo: what all the closures of a function have in common.
struct function {
	struct fact fact;
	pc_symbol symbol;
	uint64_t script;
};

const struct function *function_at(struct v8 *v8, uint64_t shared);
const struct function *function_of_closure(struct v8 *v8, uint64_t closure);
bool closure_is_builtin(const struct v8 *v8, uint64_t closure);
// A copy that lasts as long as `owner`.
pc_symbol symbol_keep(pc_symbol symbol, struct fact *owner);

// positions.c

// A line in a function, or in one of the calls that were inlined into it, which count from 1.
struct place_in_source {
	uint32_t line, call;
};

// What a piece of code or bytecode was made from.
struct origin {
	struct span calls; // of struct inlined_call; the first is the function itself
	struct span rows;  // of struct position_row
};

// One of the functions that are active at a call in Maglev's code.
struct maglev_frame {
	uint32_t return_offset, exit_offset;
	uint32_t literal; // the function's index among the code's literals
	int32_t bytecode_offset;
};
// In the order of the calls, and for each with the outermost first.
typedef VEC(struct maglev_frame) maglev_frames;

// `details` is the deoptimization data of optimized code, or 0.
bool origin_read(struct v8 *v8, struct fact *owner, const struct function *function, uint64_t positions,
                 uint64_t details, struct origin *origin);
bool origin_read_maglev(struct v8 *v8, struct fact *owner, const struct function *function,
                        const maglev_frames *frames, uint64_t details, struct origin *origin);
#define NO_OFFSET INT64_MIN
const pc_location *origin_location(struct v8 *v8, const struct fact *owner, const struct origin *origin,
                                   int64_t offset);
bool origin_has_inlines(const struct origin *origin);

// bytecode.c

struct bytecode {
	struct fact fact;
	struct origin origin;
	uint32_t size;
};

// NULL unless the array is known already, or is that of the closure.
const struct bytecode *bytecode_at(struct v8 *v8, uint64_t array, uint64_t closure);
const struct bytecode *bytecode_of_function(struct v8 *v8, const struct function *function);
// The offset of each instruction in the array. Appends nothing if this V8 does not tell their sizes.
typedef VEC(uint32_t) offsets;
void bytecode_split(struct v8 *v8, uint64_t array, offsets *out);

// code.c

struct code {
	struct fact fact;
	enum {
		CODE_OPTIMIZED,
		CODE_BASELINE,
		CODE_REGEXP,
		CODE_BUILTIN,
	} kind;
	uint64_t object, start, end;
	uint64_t frame_start; // the abs_addr from which on it has a frame
	// Of optimized code:
	struct origin origin;
	uint64_t function_identity;
	uint64_t exits_start; // where it gives up, and goes on in the interpreter
	struct span exits;    // three integers for each
	struct span detours;  // of struct detour, for Maglev
	// Of baseline code:
	uint64_t bytecode;
	struct span steps; // of struct baseline_step
	// Of a regular expression:
	const char *name;
	unsigned search_count;
};

// NULL where there is no code of V8's heap. The site lasts until the next call.
struct code *code_at(struct v8 *v8, uint64_t pc, struct code_site **site);
// The offset in the bytecode that baseline code at `pc` was made from, or NO_OFFSET.
int64_t code_bytecode_offset(const struct code *code, uint64_t pc);
// V8 makes code that is out of date return to an exit. Gives the return address from before, or 0.
uint64_t code_address_before_exit(const struct code *code, uint64_t exit);

enum exit_field {
	EXIT_TRANSLATION = 1,
	EXIT_RETURN_OFFSET,
	EXIT_FIELD_COUNT,
};
int32_t code_exit_field(const struct code *code, uint64_t index, enum exit_field field);

// maglev.c

bool maglev_read(const struct v8 *v8, const struct code *code, uint64_t details, maglev_frames *frames);

// regexps.c

// `caller_sp` is where the expression's object may be found.
const pc_location *regexp_location(struct v8 *v8, struct code *code, uint64_t caller_sp);

// builtins.c

bool builtins_find(struct v8 *v8);
bool builtins_hold(const struct v8 *v8, const pc_mapping *mapping, uint64_t pc);

// steps.c

uint32_t v8_step(struct v8 *v8, pc_walk *walk);
