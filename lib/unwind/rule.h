// How to get from a frame to its caller. Every kind of unwind table, and the reading of machine code,
// comes down to one `struct rule` for each address.
#pragma once

#include "base/common.h"
#include <profcore/unwinder.h>

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

// The low `bits` of the value, 1 to 64 of them, as a signed number.
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	unsigned spare = (64 - bits) % 64;
	return (int64_t)(value << spare) >> spare;
}

enum {
	STACK_ALIGNMENT = 16, // at a call, on x86-64 and arm64
	NO_REGISTER = 0xff,
	BASE_CFA = 0xfe, // as a place's base: the rule's canonical frame address
};

// What unwinding needs to know of a CPU. Registers go by their DWARF numbers.
struct cpu {
	uint32_t arch; // pc_arch
	uint8_t word_size;
	uint8_t sp, fp;
	uint8_t link;          // where a call puts the return address; NO_REGISTER if it is pushed
	uint8_t pc;            // in expressions
	uint32_t preserved;    // the registers that outlive a call
	uint64_t address_mask; // the default for pc_walk.address_mask
};

// NULL for a CPU that cannot be unwound.
const struct cpu *cpu_of_arch(uint32_t arch);
const struct cpu *cpu_named(const char *name);

enum place_kind {
	PLACE_SAME, // the register still holds the caller's value
	PLACE_UNKNOWN,
	PLACE_VALUE,    // base + offset
	PLACE_AT,       // the word at base + offset
	PLACE_VALUE_OF, // the expression's result
	PLACE_AT_RESULT,
};

// Where a value is to be found.
struct place {
	uint8_t kind; // enum place_kind
	uint8_t base; // a register, or BASE_CFA
	uint16_t expression_size;
	int32_t offset;
	const uint8_t *expression;
};

static inline struct place place_of(enum place_kind kind, uint64_t base, int64_t offset)
{
	if ((base >= PC_REGISTER_COUNT && base != BASE_CFA) || offset < INT32_MIN || offset > INT32_MAX)
		return (struct place){.kind = PLACE_UNKNOWN};
	return (struct place){.kind = (uint8_t)kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static inline struct place place_value(uint64_t base, int64_t offset)
{
	return place_of(PLACE_VALUE, base, offset);
}

static inline struct place place_at(uint64_t base, int64_t offset)
{
	return place_of(PLACE_AT, base, offset);
}

static inline bool place_is(struct place place, enum place_kind kind, unsigned base)
{
	return place.kind == kind && place.base == base;
}

enum rule_flags {
	RULE_ROOT = 1 << 0,           // a thread's first frame
	RULE_ROOT_IF_LAST = 1 << 1,   // the same, if what it gives is no return address
	RULE_ROOT_IF_ZERO = 1 << 2,   // the same, if what it gives, or the frame pointer it needs, is zero
	RULE_INTERRUPTS = 1 << 3,     // the caller was interrupted, and made no call
	RULE_NOT_CALLED = 1 << 4,     // a trampoline, which is returned to without having made a call
	RULE_NEEDS_PROOF = 1 << 5,    // not from a table: holds only if a call precedes the result
	RULE_KEEPS_RECORD = 1 << 6,   // the frame pointer points at the caller's, then the return address
	RULE_ASSUMES_RECORD = 1 << 7, // nothing is known of this code but that convention
	RULE_CALLERS_RECORD = 1 << 8, // it has no frame, and the frame pointer is at its caller's record
	RULE_MAY_SKIP = 1 << 9,       // the record may be an outer frame's, so a gap is marked
	RULE_PLANTED = 1 << 10,       // no call leads here: it is a coroutine's bottom, or else a stray pointer
	RULE_MAY_END_COROUTINE = 1 << 11, // checked well enough to believe a planted or null return address
};

// The caller's stack pointer is the CFA, unless `registers` says otherwise.
struct rule {
	uint32_t flags;   // enum rule_flags
	uint32_t changed; // the registers whose place is not PLACE_SAME; see rule_finish
	struct place cfa, return_address;
	struct place registers[PC_REGISTER_COUNT];
};

// An address that a rule is wanted for.
struct site {
	uint64_t rel_addr;
	uint64_t inside; // for a return address, a byte of the call, as the function may end with it
	bool is_return;
	bool lacks_fp;     // the frame pointer's value is not known, so a rule that needs it is of no use
	bool doubts_table; // its rule has given nonsense, as hand-written ones can
};

// The rule at a function's first instruction.
struct rule rule_at_entry(const struct cpu *cpu);
// The rule that follows the frame pointer.
struct rule rule_of_record(const struct cpu *cpu);
// Derives `changed` and RULE_KEEPS_RECORD.
void rule_finish(struct rule *rule, const struct cpu *cpu);
