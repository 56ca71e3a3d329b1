// Rules for the code of one file that has no table. This chooses among the ways of tracing instructions,
// and keeps what was costly to find.
#pragma once

#include "base/vec.h"
#include "objfile/objfile.h"
#include "unwind/rule.h"

// Starts as {file, cpu}.
struct code_reader {
	struct objfile *file;
	const struct cpu *cpu;
	bool has_functions;
	VEC(struct function_bounds) functions; // from an ELF file's symbols, sorted
	// Stretches of long functions in which one rule holds, sorted.
	VEC(struct stretch) stretches;
	VEC(struct rule) stretch_rules;
};

void code_reader_deinit(struct code_reader *reader);

// The rule carries RULE_NEEDS_PROOF.
bool code_reader_rule(struct code_reader *reader, struct site site, struct rule *rule);
