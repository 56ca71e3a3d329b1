// The layout is that of pcHeader in Go's runtime/symtab.go.
#include "objfile/go_header.h"

#include "base/cursor.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

bool go_header_read(struct go_header *header, const struct objfile *file, struct span bytes)
{
	struct cursor cursor = cursor_of(bytes);
	cursor.big_endian = objfile_is_big_endian(file);
	uint32_t magic = cursor_u32(&cursor);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&cursor))
		return false;
	struct go_header found = {.is_1_20 = magic == MAGIC_1_20, .instruction_size = cursor_u8(&cursor)};
	unsigned word = objfile_pointer_size(file);
	if (cursor_u8(&cursor) != word)
		return false;
	found.function_count = cursor_uint(&cursor, word);
	cursor_skip(&cursor, word); // nfiles
	found.text_address = cursor_uint(&cursor, word);
	struct span *parts[] = {&found.names, &found.unit_files, &found.files, &found.programs, &found.functions};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		uint64_t offset = cursor_uint(&cursor, word);
		*parts[i] = span_slice(bytes, offset, bytes.size - offset);
		if (!i)
			found.names_offset = offset;
	}
	if (cursor.failed || !found.names.size || !found.function_count ||
	    found.function_count >= found.functions.size / 8)
		return false;
	*header = found;
	return true;
}
