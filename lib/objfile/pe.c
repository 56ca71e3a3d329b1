// PE headers, sections and identity.
#include "objfile/internal.h"

enum {
	MACHINE_I386 = 0x14c,
	MACHINE_ARMNT = 0x1c4,
	MACHINE_AMD64 = 0x8664,
	MACHINE_ARM64 = 0xaa64,
	MAGIC_PE32_PLUS = 0x20b,

	DIRECTORY_EXPORT = 0,
	DIRECTORY_EXCEPTION = 3,
	DIRECTORY_DEBUG = 6,
	DEBUG_TYPE_CODEVIEW = 2,
	SCN_MEM_EXECUTE = 0x20000000,
};

struct directory {
	uint32_t rel_addr, size;
};

static const char *arch_name(uint16_t machine)
{
	switch (machine) {
	case MACHINE_AMD64:
		return "x86_64";
	case MACHINE_I386:
		return "x86";
	case MACHINE_ARM64:
		return "arm64";
	case MACHINE_ARMNT:
		return "arm";
	default:
		return NULL;
	}
}

static void read_section(struct objfile *file, struct cursor entry)
{
	const char *name = arena_text_n(&file->arena, (const char *)cursor_span(&entry, 8).data, 8);
	uint64_t name_offset;
	if (name[0] == '/' && text_to_number(name + 1, 10, &name_offset) && name_offset <= UINT32_MAX)
		name = symbol_table_name(&file->symbols, (uint32_t)name_offset);
	uint32_t size = cursor_u32(&entry), rel_addr = cursor_u32(&entry);
	uint32_t stored_size = cursor_u32(&entry), offset = cursor_u32(&entry);
	cursor_skip(&entry, 12); // relocations and line numbers
	bool is_code = cursor_u32(&entry) & SCN_MEM_EXECUTE;
	size = size ? size : stored_size;
	struct span bytes = span_clip(file->bytes, offset, MIN(size, stored_size));
	uint64_t address = file->identity.image_base + rel_addr;
	vec_push(&file->segments, (struct segment){address, offset, bytes, is_code});
	file_add_section(file, (struct section){name ? name : "", address, size, plain_contents(bytes), is_code});
}

static struct directory read_directory(struct cursor directories, uint32_t index)
{
	if (index >= cursor_u32(&directories))
		return (struct directory){0};
	cursor_skip(&directories, index * 8);
	uint32_t rel_addr = cursor_u32(&directories);
	return (struct directory){rel_addr, cursor_u32(&directories)};
}

static struct span directory_bytes(const struct objfile *file, struct directory directory)
{
	return span_clip(objfile_bytes_at(file, directory.rel_addr), 0, directory.size);
}

static void read_debug_directory(struct objfile *file, struct span entries)
{
	for (struct cursor cursor = cursor_of(entries); cursor_left(&cursor);) {
		cursor_skip(&cursor, 12); // flags, time and version
		uint32_t type = cursor_u32(&cursor), size = cursor_u32(&cursor);
		cursor_u32(&cursor); // AddressOfRawData
		struct span record = span_slice(file->bytes, cursor_u32(&cursor), size);
		struct cursor fields = cursor_at(record, 4);
		struct span guid = cursor_span(&fields, 16);
		uint32_t age = cursor_u32(&fields);
		if (type != DEBUG_TYPE_CODEVIEW || !span_starts_with(record, "RSDS") || fields.failed)
			continue;
		file_set_debug_id(file, guid, true, age);
		const char *path = cursor_text(&fields);
		file->identity.debug_path = *path ? arena_text(&file->arena, path) : NULL;
		return;
	}
}

// The linker may have merged the table into another section, or padded its own.
static void set_exception_table(struct objfile *file, struct directory directory)
{
	struct span bytes = directory_bytes(file, directory);
	struct section *named = file_find_section(file, ".pdata");
	if (named)
		named->name = "";
	uint64_t address = file->identity.image_base + directory.rel_addr;
	file_add_section(file, (struct section){".pdata", address, bytes.size, plain_contents(bytes)});
}

static void read_symbol_table(struct objfile *file, uint32_t offset, uint32_t count)
{
	uint64_t size = (uint64_t)count * COFF_SYMBOL_SIZE;
	struct cursor names = cursor_at(file->bytes, offset + size);
	if (offset)
		file->symbols = symbol_table_of(span_slice(file->bytes, offset, size),
		                                span_clip(file->bytes, offset + size, cursor_u32(&names)));
	file->has_symbol_table = file->symbols.entries.size > 0;
}

bool pe_read(struct objfile *file, pc_error *error)
{
	struct cursor cursor = cursor_at(file->bytes, 0x3c);
	cursor_seek(&cursor, cursor_u32(&cursor));
	if (cursor_u32(&cursor) != ('P' | 'E' << 8))
		return fail(error, "it has no PE header");
	file->format = OBJFILE_PE;
	file->identity.format = "pe";
	file->identity.arch = arch_name(cursor_u16(&cursor));
	uint16_t section_count = cursor_u16(&cursor);
	uint32_t time_stamp = cursor_u32(&cursor), symbols_offset = cursor_u32(&cursor);
	read_symbol_table(file, symbols_offset, cursor_u32(&cursor));
	uint16_t optional_size = cursor_u16(&cursor);
	cursor_u16(&cursor); // Characteristics

	struct cursor optional = cursor_sub(&cursor, optional_size);
	file->pointer_size = cursor_u16(&optional) == MAGIC_PE32_PLUS ? 8 : 4;
	cursor_seek(&optional, 16);
	uint32_t entry = cursor_u32(&optional);
	cursor_seek(&optional, 32 - file->pointer_size);
	file->identity.image_base = file_word(file, &optional);
	file->entry = entry ? file->identity.image_base + entry : 0;
	cursor_seek(&optional, 56);
	file->identity.code_id =
		arena_format(&file->arena, "%08" PRIX32 "%" PRIx32, time_stamp, cursor_u32(&optional));
	cursor_seek(&optional, 76 + 4 * file->pointer_size);

	for (uint16_t i = 0; i < section_count && !cursor.failed; i++) {
		struct cursor header = cursor_sub(&cursor, 40);
		if (!header.failed)
			read_section(file, header);
	}
	if (cursor.failed || optional.failed)
		return fail(error, "its PE headers are cut off or damaged");
	read_debug_directory(file, directory_bytes(file, read_directory(optional, DIRECTORY_DEBUG)));
	set_exception_table(file, read_directory(optional, DIRECTORY_EXCEPTION));
	file->exports = directory_bytes(file, read_directory(optional, DIRECTORY_EXPORT));
	return true;
}
