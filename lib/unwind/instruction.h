// Machine instructions, reduced to what they do to control and to the general registers.
// docs/unwinding.md says why capstone does not decode them.
#pragma once

#include "objfile/objfile.h"
#include "unwind/rule.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,   // to `target`
	FLOW_BRANCH, // to `target`, or to the next
	FLOW_COMPUTED_JUMP,
	FLOW_LEAVE, // a return, or a jump through a slot to another function
	FLOW_STOP,  // a trap, or bytes that are no instruction
};

enum effect_kind {
	EFFECT_ADD,   // subject = base + offset
	EFFECT_LOAD,  // subject = the word at base + offset
	EFFECT_STORE, // the word at base + offset = subject, which may be NO_REGISTER
};

struct effect {
	uint8_t kind; // enum effect_kind
	uint8_t subject, base;
	int64_t offset;
};

struct instruction {
	enum flow flow;
	unsigned size;
	uint64_t target;       // rel_addr
	unsigned popped_bytes; // of arguments, by a return
	bool is_padding, is_slot_jump, is_direct_call;
	uint32_t clobbered; // registers written in any other way, after the effects
	unsigned effect_count;
	struct effect effects[3];
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, unsigned subject,
                                   unsigned base, int64_t offset)
{
	instruction->effects[instruction->effect_count++] =
		(struct effect){(uint8_t)kind, (uint8_t)subject, (uint8_t)base, offset};
}

// From the number that instructions give a register.
unsigned x86_64_dwarf_number(unsigned encoded);

struct instruction instruction_of_x86_64(const struct objfile *file, uint64_t rel_addr);
struct instruction instruction_of_arm64(const struct objfile *file, uint64_t rel_addr);

static inline struct instruction instruction_of(const struct objfile *file, const struct cpu *cpu,
                                                uint64_t rel_addr)
{
	return cpu->arch == PC_ARCH_ARM64 ? instruction_of_arm64(file, rel_addr)
	                                  : instruction_of_x86_64(file, rel_addr);
}
