// Running instructions with symbolic values: each register is "what rsp held at the start, plus 24", "the
// word there", or unknown.
#pragma once

#include "unwind/instruction.h"

enum {
	MOST_SLOTS = 48,
	BASE_LOST_SP = PC_REGISTER_COUNT, // no place can have it as a base
};

// A `struct place` without an expression, as paths are copied at every branch.
struct value {
	uint8_t kind, base;
	int32_t offset;
};

// The machine at some point along a path, in terms of the registers where the path began.
struct path {
	uint64_t rel_addr;
	struct value registers[PC_REGISTER_COUNT];
	struct slot {
		struct value address, contents;
	} slots[MOST_SLOTS];
	unsigned slot_count;
	// Code that aligns its stack keeps the old pointer in memory. Once sp is loaded from there, that
	// word is the anchor, and is called BASE_CFA.
	struct value anchor;
	bool has_lost_sp, has_called, is_after_call;
	struct value sp_at_call; // the highest
};

static inline uint64_t value_bits(struct value value)
{
	return (uint64_t)value.kind << 40 | (uint64_t)value.base << 32 | (uint32_t)value.offset;
}

static inline bool value_equal(struct value a, struct value b)
{
	return value_bits(a) == value_bits(b);
}

static inline struct value original(unsigned number)
{
	return (struct value){PLACE_VALUE, (uint8_t)number, 0};
}

static inline struct value value_plus(struct value value, int64_t offset)
{
	if (value.kind != PLACE_VALUE)
		return offset ? (struct value){.kind = PLACE_UNKNOWN} : value;
	offset += value.offset;
	return offset == (int32_t)offset ? (struct value){PLACE_VALUE, value.base, (int32_t)offset}
	                                 : (struct value){.kind = PLACE_UNKNOWN};
}

static inline struct place place_of_value(struct value value)
{
	return place_of(value.kind, value.base, value.offset);
}

// A path that begins there, with each register at its original value.
struct path path_at(uint64_t rel_addr);
// The word at an address.
struct value path_load(const struct path *path, struct value address);
// For a path that begins where a call returns.
void path_note_call(struct path *path, const struct cpu *cpu);
// Moves on to the next instruction, or to a jump's target.
void path_execute(struct path *path, const struct cpu *cpu, const struct instruction *instruction);
