// Apple's compact unwind information, the __unwind_info section. It describes a function's body, and
// says nothing of prologues and epilogues.
#pragma once

#include "unwind/cfi.h"

struct compact_entry {
	uint64_t start; // rel_addr. Neighbours with one encoding share an entry.
	uint32_t encoding;
};

bool compact_find(struct span section, uint64_t rel_addr, struct compact_entry *entry);
// Whether the entry leaves it to .eh_frame, and at which offset there.
bool compact_defers(const struct cpu *cpu, struct compact_entry entry, uint32_t *fde_offset);
bool compact_rule(const struct objfile *file, const struct cpu *cpu, struct compact_entry entry,
                  struct rule *rule);
