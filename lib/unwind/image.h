// All that one module's file can tell an unwinder, and the order in which its sources are believed.
// Nothing here is cached: see tables.h.
#pragma once

#include "unwind/cfi.h"
#include "unwind/code_reader.h"
#include "unwind/go.h"

struct image {
	const pc_host *host;
	const pc_module *module;
	struct objfile *file;
	const struct cpu *cpu;
	bool starts_threads; // a system library in which a zero return address marks a thread's entry

	struct cfi eh_frame;
	struct go_table go;
	struct span pdata, unwind_info;
	// These are read only when those lack an address.
	bool has_debug_frame;
	struct objfile *debug_file;
	struct cfi debug_frame;
	struct code_reader code;
};

// The module must outlive the image.
bool image_init(struct image *image, const pc_host *host, const pc_module *module, pc_error *error);
// Takes {0} too.
void image_deinit(struct image *image);

// Falls back on the frame pointer, with RULE_ASSUMES_RECORD.
void image_rule(struct image *image, struct site site, struct rule *rule);

enum call_kind {
	CALL_NONE,
	CALL_INTO_TABLE, // straight to a function that has a table, as have all that it may jump to
	CALL_OTHER,
};

// What comes just before `rel_addr`.
enum call_kind image_call_before(struct image *image, uint64_t rel_addr);
