// The Arm Architecture Reference Manual, chapter C4: the A64 encodings.
#include "base/cursor.h"
#include "unwind/instruction.h"
#include "unwind/landmarks.h"

enum {
	SP_OR_ZERO = 31,
	NOP = 0xd503201f,
};

static unsigned field(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

// For the operands where 31 is the zero register.
static uint32_t bit_of(unsigned number)
{
	return number == SP_OR_ZERO ? 0 : REGISTER_BIT(number);
}

static void describe_branch(uint32_t word, uint64_t rel_addr, struct instruction *instruction)
{
	unsigned subject = field(word, 5, 5);
	if (field(word, 26, 5) == 0x05) { // b, bl
		instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		instruction->is_direct_call = word >> 31;
		instruction->target = rel_addr + (uint64_t)(sign_extend(word, 26) * 4);
	} else if (word >> 24 == 0x54 || field(word, 26, 5) == 0x0d) { // b.cond, cbz, tbz
		instruction->flow = FLOW_BRANCH;
		instruction->target = rel_addr + (uint64_t)(sign_extend(word >> 5, field(word, 25, 1) ? 14 : 19) * 4);
	} else if (word >> 25 == 0x6b) { // br, blr, ret, and their authenticating forms
		unsigned kind = field(word, 21, 3);
		bool is_return = kind == 2 && (subject == PC_ARM64_LR || subject == SP_OR_ZERO);
		instruction->flow = kind == 1 ? FLOW_CALL : is_return ? FLOW_LEAVE : FLOW_COMPUTED_JUMP;
	} else if (word >> 24 == 0xd4) { // svc, or a trap
		instruction->flow = (word & 0x00e0001f) == 1 ? FLOW_NEXT : FLOW_STOP;
		instruction->clobbered = REGISTER_BIT(0);
	} else if (field(word, 21, 1)) { // mrs
		instruction->clobbered = bit_of(field(word, 0, 5));
	}
	instruction->is_padding = word == NOP;
}

static void describe_transfer(struct instruction *instruction, bool is_load, bool is_whole, unsigned subject,
                              unsigned base, int64_t offset)
{
	if (is_whole && subject != SP_OR_ZERO)
		instruction_add(instruction, is_load ? EFFECT_LOAD : EFFECT_STORE, subject, base, offset);
	else if (is_load)
		instruction->clobbered |= bit_of(subject);
}

static void describe_pair(uint32_t word, struct instruction *instruction)
{
	bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1);
	unsigned size = word >> 30, mode = field(word, 23, 2), base = field(word, 5, 5);
	int64_t offset = sign_extend(word >> 15, 7) * (is_vector ? 4 << size : size == 2 ? 8 : 4);
	int64_t first = mode == 1 ? 0 : offset;
	if (!is_vector) {
		bool is_whole = size == 2 && !(is_load && field(word, 0, 5) == base);
		describe_transfer(instruction, is_load, is_whole, field(word, 0, 5), base, first);
		describe_transfer(instruction, is_load, is_whole, field(word, 10, 5), base, first + 8);
	}
	if (mode & 1)
		instruction_add(instruction, EFFECT_ADD, base, base, offset);
}

static void describe_single(uint32_t word, struct instruction *instruction)
{
	bool is_scaled = field(word, 24, 1), has_offset = is_scaled || !field(word, 21, 1);
	unsigned operation = field(word, 22, 2), base = field(word, 5, 5);
	unsigned mode = is_scaled || !has_offset ? 0 : field(word, 10, 2);
	int64_t offset = is_scaled ? field(word, 10, 12) * 8 : sign_extend(word >> 12, 9);
	bool is_64_bit = word >> 30 == 3, is_atomic = !has_offset && field(word, 10, 2) != 2;
	bool is_prefetch = is_64_bit && operation == 2 && !is_atomic;
	if (!field(word, 26, 1) && !is_prefetch)
		describe_transfer(instruction, operation || is_atomic, is_64_bit && has_offset, field(word, 0, 5),
		                  base, mode == 1 ? 0 : offset);
	if (mode & 1)
		instruction_add(instruction, EFFECT_ADD, base, base, offset);
}

static void describe_memory(uint32_t word, struct instruction *instruction)
{
	unsigned kind = field(word, 28, 2);
	if (kind == 2)
		describe_pair(word, instruction);
	else if (kind == 3)
		describe_single(word, instruction);
	else if (field(word, 26, 1)) // vector structures, which may step their base on
		instruction->clobbered = kind == 0 && field(word, 23, 1) ? REGISTER_BIT(field(word, 5, 5)) : 0;
	else // literals; or exclusives, which also write a status or a second register
		instruction->clobbered =
			bit_of(field(word, 0, 5)) | (kind ? 0 : bit_of(field(word, 10, 5)) | bit_of(field(word, 16, 5)));
}

static void describe_arithmetic(uint32_t word, struct instruction *instruction)
{
	unsigned subject = field(word, 0, 5);
	int64_t immediate = (int64_t)field(word, 10, 12) << (field(word, 22, 1) * 12);
	// Sums with an immediate or an extended register, and logic with an immediate, can write sp.
	bool is_sum = (word & 0x3f000000) == 0x11000000 || (word & 0x3f200000) == 0x0b200000;
	bool is_logic = field(word, 23, 6) == 0x24 && field(word, 29, 2) != 3;
	if ((word & 0xbf800000) == 0x91000000) // add, sub
		instruction_add(instruction, EFFECT_ADD, subject, field(word, 5, 5),
		                field(word, 30, 1) ? -immediate : immediate);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0 && bit_of(subject) && bit_of(field(word, 16, 5))) // mov
		instruction_add(instruction, EFFECT_ADD, subject, field(word, 16, 5), 0);
	else
		instruction->clobbered = is_sum || is_logic ? REGISTER_BIT(subject) : bit_of(subject);
}

static void describe_vector(uint32_t word, struct instruction *instruction)
{
	unsigned conversion = field(word, 16, 3);
	bool from_scalar =
		(word & 0x5f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 && conversion != 7;
	bool from_element = (word & 0xbfe0ec00) == 0x0e002c00;
	if (from_scalar || from_element)
		instruction->clobbered = bit_of(field(word, 0, 5));
}

// Linkers' stubs load x16 or x17 through x16, and jump there at once or after one more instruction.
static bool is_end_of_stub(const struct objfile *file, uint64_t rel_addr, uint32_t word)
{
	struct cursor before = cursor_of(objfile_bytes_at(file, rel_addr - 8));
	uint32_t subject = field(word, 5, 5), load = 0xf9400200 | subject, offset = 0x003ffc00;
	uint32_t first = cursor_u32(&before) & ~offset, second = cursor_u32(&before) & ~offset;
	return subject >> 1 == 8 && (first == load || second == load);
}

struct instruction instruction_of_arm64(const struct objfile *file, uint64_t rel_addr)
{
	struct cursor code = cursor_of(objfile_bytes_at(file, rel_addr));
	uint32_t word = cursor_u32(&code);
	struct instruction instruction = {.size = sizeof word};
	unsigned group = field(word, 25, 4);
	if (group >> 1 == 5)
		describe_branch(word, rel_addr, &instruction);
	else if ((group & 5) == 4)
		describe_memory(word, &instruction);
	else if (group >> 1 == 4 || (group & 7) == 5)
		describe_arithmetic(word, &instruction);
	else if ((group & 7) == 7)
		describe_vector(word, &instruction);
	else if (group == 2) // SVE, some of which counts into a general register or sp
		instruction.clobbered =
			word >> 24 == 0x04 || word >> 24 == 0x25 ? REGISTER_BIT(field(word, 0, 5)) : 0;
	else
		instruction.flow = FLOW_STOP;
	instruction.is_slot_jump = instruction.flow == FLOW_COMPUTED_JUMP && is_end_of_stub(file, rel_addr, word);
	if (instruction.is_slot_jump)
		instruction.flow = FLOW_LEAVE;
	// The first PLT entry pushes x16 and x30 for the resolver, which takes them.
	if (instruction.is_slot_jump && CODE_IS(file, rel_addr - 16, "\xf0\x7b\xbf\xa9"))
		instruction_add(&instruction, EFFECT_ADD, PC_ARM64_SP, PC_ARM64_SP, 16);
	return instruction;
}
