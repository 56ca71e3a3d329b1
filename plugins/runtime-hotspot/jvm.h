// One HotSpot process, and what the files of this plugin offer each other.
#pragma once

#include "base/cursor.h"
#include "generated/facts.h"
#include "generated/sites.h"
#include "layout.h"
#include "runtime/location_cache.h"

enum fact_kind {
	FACT_METHOD,
	FACT_BLOB,
};

struct code_heap {
	uint64_t start, end, segment_map;
	unsigned segment_shift;
};

// The interpreter's code for one bytecode, or for one of its other jobs.
struct codelet {
	uint64_t start, end;
	uint64_t frame_start; // in a method's entry: from here on, the frame pointer is the method's own
	bool is_entry, is_return;
};

// Where the objects that hold a thread's name have their fields.
struct name_fields {
	bool was_sought, is_known, has_short_references;
	uint64_t thread_name, string_bytes, string_coder, array_length, array_bytes;
};

struct unloading {
	uint64_t count_addr, collections_addr;
	uint64_t checked_ns, seen_ns; // when the count was last read, and last found changed
	uint64_t found_ns;            // when the count was first read
	uint32_t count;
};

struct jvm {
	const pc_runtime_process *process;
	enum {
		JVM_UNREAD,
		JVM_STARTING,
		JVM_RUNNING,
		JVM_UNKNOWN
	} state;
	struct layout layout;
	unsigned version;
	uint64_t code_start, code_end, call_stub_return;
	VEC(struct code_heap) heaps;
	VEC(struct codelet) codelets;

	uint64_t sample_ns;
	struct unloading unloading;
	struct facts facts;
	struct location_cache locations;
	struct code_sites sites;
	struct name_fields name_fields;
	struct map named_threads; // from a tid to the time when its name was read
};

// methods.c

struct method {
	struct fact fact;
	pc_symbol symbol;
	uint64_t code_start, code_size; // of its bytecode
	struct span lines;
};

// A number as HotSpot packs them.
uint32_t packed_number(const struct jvm *jvm, struct cursor *cursor);
// Appends the text at `index` in a constant pool.
bool pool_text(const struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out);
// NULL if there was no Method at that address at that time, or if that cannot be told.
const struct method *method_at(struct jvm *jvm, uint64_t abs_addr, uint64_t time_ns);
// Has no line if the bytecode index is outside the method.
pc_symbol method_symbol(const struct jvm *jvm, const struct method *method, uint64_t index);
const pc_location *method_location(struct jvm *jvm, const struct method *method, uint64_t index);

// blobs.c

// One piece of the code cache.
struct blob {
	struct fact fact;
	enum {
		BLOB_COMPILED,
		BLOB_NATIVE_WRAPPER,
		BLOB_ADAPTER,   // moves arguments between the interpreter and compiled code
		BLOB_DISPATCH,  // jumps to the method that a virtual call means
		BLOB_SAFEPOINT, // is entered in the middle of a method
		BLOB_DEOPTIMIZER,
		BLOB_STUB,
		BLOB_ROUTINES, // many stubs, such as those that copy arrays
	} kind;
	const char *name;
	uint64_t code_start, code_end, frame_size;
	uint64_t frame_complete; // the abs_addr after the prologue
	// Of a method:
	uint64_t method, entry, loop_entry, deopt_handlers[2], original_pc_offset;
	struct span points, scopes, metadata;
};

// NULL where there is no code. The site lasts until the next call.
const struct blob *blob_at(struct jvm *jvm, uint64_t pc, struct code_site **site);

// scopes.c

// The methods that are active at `pc`, or the name of a stub. NULL if they cannot be read.
const pc_location *blob_location(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_leaf);

// interpreter.c

bool interpreter_read(struct jvm *jvm);
bool interpreter_holds(const struct jvm *jvm, uint64_t pc);
uint32_t interpreter_step(struct jvm *jvm, pc_walk *walk);

// steps.c

// Whether Java code could return there.
bool is_return_address(struct jvm *jvm, uint64_t pc);
const pc_location *unread_frame(struct jvm *jvm);
uint32_t jvm_step(struct jvm *jvm, pc_walk *walk);

// unloading.c

void unloading_find(struct jvm *jvm);
void unloading_check(struct jvm *jvm);

// threads.c

// Names the walk's thread, given the frame pointer of a call stub on its stack.
void thread_name(struct jvm *jvm, const pc_walk *walk, uint64_t call_stub_fp);
