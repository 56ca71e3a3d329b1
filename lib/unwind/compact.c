// The format is set out in Apple's <mach-o/compact_unwind_encoding.h>.
#include "unwind/compact.h"

#include "base/cursor.h"

enum {
	INDEX_ENTRY_SIZE = 12,
	PAGE_REGULAR = 2,
	PAGE_COMPRESSED = 3,
	LOW_24_BITS = 0xffffff,

	X86_64_RBP_FRAME = 1,
	X86_64_STACK_IMMEDIATE = 2,
	X86_64_STACK_INDIRECT = 3,
	X86_64_DWARF = 4,
	ARM64_FRAMELESS = 2,
	ARM64_DWARF = 3,
	ARM64_FRAME = 4,
};

// rbx, r12 to r15 and rbp, which encodings number from 1.
static const uint8_t x86_64_saved[] = {3, 12, 13, 14, 15, 6};

static uint32_t u32_at(struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);
	return cursor_u32(&cursor);
}

// The offset of the last entry whose first word, under `mask`, is at most `key`.
static bool search(struct span entries, size_t entry_size, uint32_t mask, uint64_t key, size_t *offset)
{
	size_t low = 0, high = entries.size / entry_size;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if ((u32_at(entries, middle * entry_size) & mask) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	*offset = (low - 1) * entry_size;
	return low > 0;
}

// Reads an offset from `origin` and a count, each of `field_size` bytes.
static struct span read_array(struct cursor *cursor, uint64_t origin, size_t field_size, size_t entry_size)
{
	uint64_t offset = cursor_uint(cursor, field_size);
	return span_slice((struct span){cursor->data, cursor->size}, origin + offset,
	                  cursor_uint(cursor, field_size) * entry_size);
}

bool compact_find(struct span section, uint64_t rel_addr, struct compact_entry *entry)
{
	struct cursor cursor = cursor_of(section);
	uint32_t version = cursor_u32(&cursor);
	struct span common_encodings = read_array(&cursor, 0, 4, 4);
	cursor_skip(&cursor, 8); // personalities
	struct span index = read_array(&cursor, 0, 4, INDEX_ENTRY_SIZE);
	size_t at;
	if (version != 1 || !search(index, INDEX_ENTRY_SIZE, UINT32_MAX, rel_addr, &at))
		return false;
	uint32_t first = u32_at(index, at), page = u32_at(index, at + 4);
	if (!page) // the last entry only marks the end
		return false;

	cursor_seek(&cursor, page);
	uint32_t kind = cursor_u32(&cursor);
	struct span entries = read_array(&cursor, page, 2, kind == PAGE_REGULAR ? 8 : 4);
	if (kind == PAGE_REGULAR && search(entries, 8, UINT32_MAX, rel_addr, &at)) {
		*entry = (struct compact_entry){u32_at(entries, at), u32_at(entries, at + 4)};
		return true;
	}
	if (kind != PAGE_COMPRESSED || !search(entries, 4, LOW_24_BITS, rel_addr - first, &at))
		return false;
	struct span own_encodings = read_array(&cursor, page, 2, 4);
	uint32_t word = u32_at(entries, at), offset = (word >> 24) * 4;
	entry->start = first + (word & LOW_24_BITS);
	entry->encoding = offset < common_encodings.size ? u32_at(common_encodings, offset)
	                                                 : u32_at(own_encodings, offset - common_encodings.size);
	return true;
}

static unsigned mode_of(uint32_t encoding)
{
	return encoding >> 24 & 15;
}

bool compact_defers(const struct cpu *cpu, struct compact_entry entry, uint32_t *fde_offset)
{
	*fde_offset = entry.encoding & LOW_24_BITS;
	return mode_of(entry.encoding) == (cpu->arch == PC_ARCH_ARM64 ? ARM64_DWARF : X86_64_DWARF);
}

static bool x86_64_frame_rule(const struct cpu *cpu, uint32_t encoding, struct rule *rule)
{
	rule->cfa = place_value(cpu->fp, 16);
	rule->registers[cpu->fp] = place_at(BASE_CFA, -16);
	int64_t offset = -16 - 8 * (int64_t)(encoding >> 16 & 0xff);
	for (unsigned fields = encoding & 0x7fff; fields; fields >>= 3, offset += 8) {
		unsigned number = fields & 7;
		if (number >= COUNT_OF(x86_64_saved))
			return false;
		if (number)
			rule->registers[x86_64_saved[number - 1]] = place_at(BASE_CFA, offset);
	}
	return true;
}

static bool x86_64_frameless_rule(const struct objfile *file, const struct cpu *cpu,
                                  struct compact_entry entry, struct rule *rule)
{
	unsigned field = entry.encoding >> 16 & 0xff, count = entry.encoding >> 10 & 7;
	// A large frame's size is the operand of the function's `sub`, and the field tells where that is.
	struct cursor operand = cursor_of(objfile_bytes_at(file, entry.start + field));
	int64_t size = mode_of(entry.encoding) == X86_64_STACK_IMMEDIATE
	                   ? field * 8
	                   : (int64_t)cursor_u32(&operand) + (int64_t)(entry.encoding >> 13 & 7) * 8;
	if (operand.failed || count > COUNT_OF(x86_64_saved))
		return false;
	rule->cfa = place_value(cpu->sp, size);

	// The pushes' order is a number in mixed radix. Each digit picks among the registers that are left.
	uint8_t left[COUNT_OF(x86_64_saved)], digits[COUNT_OF(x86_64_saved)];
	memcpy(left, x86_64_saved, sizeof left);
	unsigned permutation = entry.encoding & 0x3ff;
	for (unsigned i = count; i-- > 0; permutation /= sizeof left - i)
		digits[i] = (uint8_t)(permutation % (sizeof left - i));
	for (unsigned i = 0; i < count; i++) {
		rule->registers[left[digits[i]]] = place_at(BASE_CFA, -8 - 8 * (int64_t)(count - i));
		memmove(left + digits[i], left + digits[i] + 1, sizeof left - digits[i] - 1);
	}
	return true;
}

static void arm64_rule(const struct cpu *cpu, uint32_t encoding, struct rule *rule)
{
	int64_t offset = 0;
	if (mode_of(encoding) == ARM64_FRAME) {
		rule->cfa = place_value(cpu->fp, 16);
		rule->return_address = place_at(BASE_CFA, offset -= 8);
		rule->registers[cpu->fp] = place_at(BASE_CFA, offset -= 8);
	} else {
		rule->cfa = place_value(cpu->sp, 16 * (encoding >> 12 & 0xfff));
	}
	// A bit for each pair from x19 and x20 to x27 and x28.
	for (unsigned number = 19; number <= 28; number++)
		if (encoding >> (number - 19) / 2 & 1)
			rule->registers[number] = place_at(BASE_CFA, offset -= 8);
}

bool compact_rule(const struct objfile *file, const struct cpu *cpu, struct compact_entry entry,
                  struct rule *rule)
{
	unsigned mode = mode_of(entry.encoding);
	*rule = rule_at_entry(cpu);
	if (cpu->arch == PC_ARCH_ARM64 && (mode == ARM64_FRAME || mode == ARM64_FRAMELESS)) {
		arm64_rule(cpu, entry.encoding, rule);
		return true;
	}
	if (cpu->arch != PC_ARCH_X86_64)
		return false;
	if (mode == X86_64_RBP_FRAME)
		return x86_64_frame_rule(cpu, entry.encoding, rule);
	return (mode == X86_64_STACK_IMMEDIATE || mode == X86_64_STACK_INDIRECT) &&
	       x86_64_frameless_rule(file, cpu, entry, rule);
}
