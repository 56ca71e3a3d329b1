// A module's machine code as text, with the targets of calls and jumps named.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include <profcore/host.h>

#define DISASSEMBLY_MAX_SIZE (1U << 20)

struct instruction {
	uint64_t rel_addr;
	uint64_t size;
	const char *text;
};

struct disassembly {
	VEC(struct instruction) instructions;
	uint64_t size; // of all the instructions
	const char *arch;
	const char *syntax; // "Intel" or "ARM"
	struct arena arena;
};

// Covers `size` bytes from `start`, or as many of them as exist, up to DISASSEMBLY_MAX_SIZE.
bool disassembly_init(struct disassembly *disassembly, const pc_host *host, const pc_module *module,
                      uint64_t start, uint64_t size, pc_error *error);
// Takes {0} too.
void disassembly_deinit(struct disassembly *disassembly);
