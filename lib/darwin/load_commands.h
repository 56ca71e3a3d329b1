// Finding one of a 64-bit Mach-O file's load commands.
#pragma once

#include "base/cursor.h"

enum {
	MACH_HEADER_SIZE = 32,
	COMMAND_SEGMENT = 0x19,
	COMMAND_CODE_SIGNATURE = 0x1d,
};

// The bodies of the commands of one type, in turn. Start with `*offset` zero.
static inline bool next_load_command(struct span file, uint32_t type, size_t *offset, struct cursor *body)
{
	struct cursor header = cursor_at(file, 20);
	struct cursor cursor = cursor_at(span_slice(file, MACH_HEADER_SIZE, cursor_u32(&header)), *offset);
	while (cursor_left(&cursor)) {
		uint32_t found = cursor_u32(&cursor);
		*body = cursor_sub(&cursor, (uint64_t)cursor_u32(&cursor) - 8);
		*offset = cursor.offset;
		if (found == type && !cursor.failed)
			return true;
	}
	return false;
}

// The segment command of that name, from just after the name.
static inline bool find_segment(struct span file, const char *name, struct cursor *body)
{
	for (size_t offset = 0; next_load_command(file, COMMAND_SEGMENT, &offset, body);) {
		struct span found = cursor_span(body, 16);
		if (found.data && strncmp((const char *)found.data, name, found.size) == 0)
			return true;
	}
	return false;
}
