#include "references.h"

#include "base/cursor.h"
#include <profcore/unwinder.h>

// A 64-bit mov or lea whose operand is relative to the next instruction.
static void add_x86_64(struct references *references, struct span code, uint64_t abs_addr)
{
	for (size_t at = 0; at < code.size; at++) {
		struct cursor cursor = cursor_at(code, at);
		uint8_t prefix = cursor_u8(&cursor), opcode = cursor_u8(&cursor), operands = cursor_u8(&cursor);
		int64_t distance = (int32_t)cursor_u32(&cursor);
		if (!cursor.failed && (prefix & 0xf8) == 0x48 && (opcode == 0x8b || opcode == 0x8d) &&
		    (operands & 0xc7) == 0x05)
			vec_push(references, abs_addr + cursor.offset + (uint64_t)distance);
	}
}

// An adrp, which gives a page, and then an add or an ldr, which gives the place in it.
static void add_arm64(struct references *references, struct span code, uint64_t abs_addr)
{
	for (size_t at = 0; at < code.size; at += 4) {
		struct cursor cursor = cursor_at(code, at);
		uint32_t first = cursor_u32(&cursor), second = cursor_u32(&cursor);
		if ((first & 0x9f000000) != 0x90000000 || (second >> 5 & 31) != (first & 31))
			continue;
		int64_t pages = (int32_t)((first >> 5 << 2 | (first >> 29 & 3)) << 11) >> 11;
		uint64_t page = ((abs_addr + at) / 4096 + (uint64_t)pages) * 4096, place = second >> 10 & 0xfff;
		if ((second & 0xffc00000) == 0x91000000)
			vec_push(references, page + place);
		else if ((second & 0xffc00000) == 0xf9400000)
			vec_push(references, page + place * 8);
	}
}

void references_add(struct references *references, uint32_t arch, struct span code, uint64_t abs_addr)
{
	(arch == PC_ARCH_ARM64 ? add_arm64 : add_x86_64)(references, code, abs_addr);
}

void references_deinit(struct references *references)
{
	vec_deinit(references);
}
