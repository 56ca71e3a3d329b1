// Go's own function table, which survives stripping, and tells where the runtime changes stacks.
#pragma once

#include "objfile/go_header.h"
#include "unwind/rule.h"

// Starts as {0}, which covers nothing.
struct go_table {
	struct go_header header;
	uint64_t text_start; // rel_addr
};

// Reads the table of Go 1.18 or later, if the file has one.
void go_table_init(struct go_table *table, struct objfile *file);
bool go_rule(const struct go_table *table, const struct objfile *file, const struct cpu *cpu,
             struct site site, struct rule *rule);
