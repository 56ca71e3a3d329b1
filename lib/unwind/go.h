// Go's own function table, which survives stripping, and tells where the runtime changes stacks.
#pragma once

#include "objfile/objfile.h"
#include "unwind/rule.h"

// Starts as {0}, which covers nothing.
struct go_table {
	struct span names, values, functions;
	uint64_t function_count, text_start; // rel_addr
	uint8_t quantum;                     // the unit of addresses
	bool has_start_line;                 // since Go 1.20
};

// Reads the table of Go 1.18 or later, if the file has one.
void go_table_init(struct go_table *table, struct objfile *file);
bool go_rule(const struct go_table *table, const struct objfile *file, const struct cpu *cpu,
             struct site site, struct rule *rule);
