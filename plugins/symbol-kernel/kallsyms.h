// The kernel's list of symbols, boiled down to one table for each module.
//
// A table is flat, so a cached one is searched where it is mapped: a count, that many rows of a rel_addr and
// a name's offset, all of 32 bits, then the names. A row without a name ends the function before it. Being
// relative, a table holds whatever address the kernel was given at boot.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// A loadable module: its name as kallsyms spells it, and the addresses that it has there.
struct kernel_driver {
	const char *name;
	uint64_t base, size;
};

struct kernel_function {
	const char *name;
	uint32_t start, size;
};

// Appends the table of `driver`, or with NULL that of the kernel itself.
bool kallsyms_make_table(const char *text, const struct kernel_driver *driver, struct buffer *table,
                         pc_error *error);
bool kallsyms_find(struct span table, uint64_t rel_addr, struct kernel_function *function);
