// Microsoft's "x64 exception handling" and "x64 prolog and epilog".
#include "unwind/pe.h"

#include "base/cursor.h"
#include "unwind/instruction.h"

enum {
	ENTRY_SIZE = 12,
	FLAG_CHAINED = 4,
	LONGEST_CHAIN = 32,
	LONGEST_EPILOGUE = 24, // instructions
	RSP = PC_X86_64_RSP,
};

enum operation {
	PUSH_NONVOL,
	ALLOC_LARGE,
	ALLOC_SMALL,
	SET_FPREG,
	SAVE_NONVOL,
	SAVE_NONVOL_FAR,
	EPILOG,
	SAVE_XMM128 = 8,
	SAVE_XMM128_FAR,
	PUSH_MACHFRAME,
};

// A RUNTIME_FUNCTION.
struct entry {
	uint32_t start, end, info;
};

// A frame being taken down. rule->cfa is the stack pointer so far.
struct undoing {
	struct rule *rule;
	struct place frame_base; // what the offsets of saved registers count from
};

static struct entry read_entry(struct cursor *cursor)
{
	struct entry entry;
	entry.start = cursor_u32(cursor);
	entry.end = cursor_u32(cursor);
	entry.info = cursor_u32(cursor);
	return entry;
}

static struct entry entry_at(struct span pdata, size_t index)
{
	struct cursor cursor = cursor_at(pdata, index * ENTRY_SIZE);
	return read_entry(&cursor);
}

static bool find_entry(struct span pdata, uint64_t rel_addr, struct entry *entry)
{
	size_t low = 0, high = pdata.size / ENTRY_SIZE;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (entry_at(pdata, middle).start <= rel_addr)
			low = middle + 1;
		else
			high = middle;
	}
	// LLVM nests a chained part inside its parent's range, which then goes on after it.
	for (size_t back = 1; back <= MIN(low, LONGEST_CHAIN); back++)
		if (rel_addr < (*entry = entry_at(pdata, low - back)).end)
			return true;
	return false;
}

static struct place word_at(struct place address, int64_t offset)
{
	return address.kind == PLACE_VALUE ? place_at(address.base, address.offset + offset) : address;
}

static void release(struct rule *rule, int64_t size)
{
	if (rule->cfa.kind == PLACE_VALUE)
		rule->cfa = place_value(rule->cfa.base, rule->cfa.offset + size);
}

static void pop(struct rule *rule, struct place *place)
{
	*place = word_at(rule->cfa, 0);
	release(rule, 8);
}

// Reads the slots that follow a code's first.
static int64_t read_operand(struct cursor *codes, unsigned operation, unsigned info)
{
	switch (operation) {
	case ALLOC_SMALL:
		return info * 8 + 8;
	case ALLOC_LARGE:
		return info ? cursor_u32(codes) : cursor_u16(codes) * 8U;
	case SAVE_NONVOL:
	case SAVE_XMM128:
		return cursor_u16(codes) * 8;
	case SAVE_NONVOL_FAR:
	case SAVE_XMM128_FAR:
		return cursor_u32(codes);
	case PUSH_NONVOL:
	case SET_FPREG:
	case EPILOG:
	case PUSH_MACHFRAME:
		return 0;
	default:
		cursor_fail(codes);
		return 0;
	}
}

static void undo(struct undoing *undoing, unsigned operation, unsigned info, int64_t operand)
{
	struct rule *rule = undoing->rule;
	if (operation == PUSH_NONVOL) {
		pop(rule, &rule->registers[x86_64_dwarf_number(info)]);
	} else if (operation == ALLOC_SMALL || operation == ALLOC_LARGE) {
		release(rule, operand);
	} else if (operation == SET_FPREG) {
		rule->cfa = undoing->frame_base;
	} else if (operation == SAVE_NONVOL || operation == SAVE_NONVOL_FAR) {
		rule->registers[x86_64_dwarf_number(info)] = word_at(undoing->frame_base, operand);
	} else if (operation == PUSH_MACHFRAME) {
		release(rule, info ? 8 : 0); // an error code
		rule->return_address = word_at(rule->cfa, 0);
		rule->registers[RSP] = word_at(rule->cfa, 24);
		rule->flags |= RULE_INTERRUPTS;
	}
}

// Undoes the part of a prologue that lies before `offset`, and moves to the entry that it is chained to.
static bool undo_prologue(const struct objfile *file, struct entry *entry, uint64_t offset, struct rule *rule)
{
	struct cursor cursor = cursor_of(objfile_bytes_at(file, entry->info & ~1U));
	if (entry->info & 1) { // another entry stands for this one
		*entry = read_entry(&cursor);
		return !cursor.failed;
	}
	unsigned version_and_flags = cursor_u8(&cursor), prologue_size = cursor_u8(&cursor);
	unsigned count = cursor_u8(&cursor), frame = cursor_u8(&cursor);
	struct cursor codes = cursor_sub(&cursor, count * 2);
	cursor_skip(&cursor, count % 2 * 2);
	*entry = version_and_flags >> 3 & FLAG_CHAINED ? read_entry(&cursor) : (struct entry){0};

	struct undoing undoing = {rule, rule->cfa};
	if (frame & 15)
		undoing.frame_base = place_value(x86_64_dwarf_number(frame & 15), -(int64_t)(frame & 0xf0));
	// The codes run from the prologue's last instruction to its first.
	while (cursor_left(&codes)) {
		unsigned end = cursor_u8(&codes), code = cursor_u8(&codes), operation = code & 15, info = code >> 4;
		int64_t operand = read_operand(&codes, operation, info);
		if (offset >= MIN(end, prologue_size))
			undo(&undoing, operation, info, operand);
		else if (operation == SET_FPREG)
			undoing.frame_base = rule->cfa;
	}
	unsigned version = version_and_flags & 7;
	return !cursor.failed && !codes.failed && (version == 1 || version == 2);
}

static bool undo_prologues(const struct objfile *file, struct entry entry, uint64_t rel_addr,
                           struct rule *rule)
{
	uint64_t offset = rel_addr - entry.start;
	for (unsigned count = 0; entry.info; count++, offset = UINT64_MAX)
		if (count == LONGEST_CHAIN || !undo_prologue(file, &entry, offset, rule))
			return false;
	return true;
}

// An epilogue releases the frame, pops, and then returns or jumps away. The codes hold until the first of
// those has run, and after that only the instructions tell. Returns whether `rel_addr` is in that tail.
// Otherwise it is left where the codes should be read for: a jump changes nothing, so that is its target.
static bool finish_epilogue(const struct objfile *file, uint64_t *rel_addr, struct rule *rule)
{
	struct rule popped = *rule;
	uint64_t at = *rel_addr;
	for (unsigned count = 0; count < LONGEST_EPILOGUE; count++) {
		struct instruction instruction = instruction_of_x86_64(file, at);
		bool has_popped = popped.cfa.offset > 0;
		if (instruction.effect_count == 2 && instruction.effects[1].kind == EFFECT_LOAD) {
			pop(&popped, &popped.registers[instruction.effects[1].subject]);
			at += instruction.size;
		} else if (instruction.flow == FLOW_JUMP && !has_popped) {
			*rel_addr = at = instruction.target;
		} else {
			// A REX.W prefix marks a computed jump as one that leaves the function.
			struct cursor first = cursor_of(objfile_bytes_at(file, at));
			bool leaves = instruction.flow == FLOW_LEAVE || instruction.flow == FLOW_JUMP ||
			              (instruction.flow == FLOW_COMPUTED_JUMP && cursor_u8(&first) >> 3 == 0x48 >> 3);
			if (leaves)
				*rule = popped;
			return leaves;
		}
	}
	return false;
}

static void count_from_cfa(struct place *place, struct place cfa)
{
	if (place_is(*place, PLACE_AT, cfa.base))
		*place = place_at(BASE_CFA, (int64_t)place->offset - cfa.offset);
}

bool pe_rule(const struct objfile *file, struct span pdata, struct site site, struct rule *rule)
{
	struct entry entry;
	if (!find_entry(pdata, site.inside, &entry))
		return false;
	*rule = (struct rule){.cfa = place_value(RSP, 0)};
	uint64_t rel_addr = site.rel_addr;
	if (site.is_return || !finish_epilogue(file, &rel_addr, rule)) {
		// A jump may lead to a leaf function, which needs no entry.
		bool has_entry = rel_addr == site.rel_addr || find_entry(pdata, rel_addr, &entry);
		if (has_entry && !undo_prologues(file, entry, rel_addr, rule))
			return false;
	}
	if (!(rule->flags & RULE_INTERRUPTS))
		pop(rule, &rule->return_address);
	count_from_cfa(&rule->return_address, rule->cfa);
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		count_from_cfa(&rule->registers[number], rule->cfa);
	return true;
}
