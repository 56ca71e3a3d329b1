// Applying a rule to a thread's registers and stack.
#pragma once

#include "unwind/rule.h"

// One frame's registers.
struct machine {
	uint64_t pc;
	uint32_t known; // a bit for each of `registers`
	uint64_t registers[PC_REGISTER_COUNT];
};

enum step_result {
	STEP_DONE,
	STEP_NO_REGISTER, // the rule needs a register whose value is not known
	STEP_NO_MEMORY,
	STEP_INVALID,
};

static inline bool machine_knows(const struct machine *machine, uint64_t number)
{
	return number < PC_REGISTER_COUNT && (machine->known & REGISTER_BIT(number));
}

// Reads a number of up to 8 bytes from the walk's copies, or else through its callback.
bool stack_read(const pc_walk *walk, uint64_t abs_addr, size_t size, uint64_t *value);

// Gives the caller's registers. Its pc may still carry a signature.
enum step_result step_by_rule(const struct cpu *cpu, const pc_walk *walk, const struct rule *rule,
                              const struct machine *frame, struct machine *caller);

// Runs a DWARF expression. `cfa` is NULL, or the value that the stack starts with.
enum step_result expression_evaluate(const struct cpu *cpu, const pc_walk *walk, const struct machine *frame,
                                     struct span expression, const uint64_t *cfa, uint64_t *result);
