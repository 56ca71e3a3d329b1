// ELF headers, segments, sections and identity.
#include "objfile/elf.h"
#include "objfile/internal.h"

struct table {
	uint64_t offset, entry_size, count;
};

struct section_header {
	uint32_t name, type, link;
	uint64_t flags, address, offset, size, alignment, entry_size;
};

static const char *arch_name(uint16_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return "x86_64";
	case EM_386:
		return "x86";
	case EM_AARCH64:
		return "arm64";
	case EM_ARM:
		return "arm";
	default:
		return NULL;
	}
}

static struct cursor table_entry(const struct objfile *file, const struct table *table, uint64_t index)
{
	struct span entries = span_clip(file->bytes, table->offset, UINT64_MAX);
	return file_cursor(file, span_slice(entries, index * table->entry_size, table->entry_size), 0);
}

static void read_notes(struct objfile *file, struct span notes, uint64_t alignment)
{
	alignment = alignment == 8 ? 8 : 4;
	struct cursor cursor = file_cursor(file, notes, 0);
	while (cursor_left(&cursor) && !file->identity.code_id) {
		uint32_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor), type = cursor_u32(&cursor);
		struct span name = cursor_span(&cursor, name_size);
		cursor_seek(&cursor, ALIGN_UP(cursor.offset, alignment));
		struct span id = cursor_span(&cursor, size);
		if (type == NT_GNU_BUILD_ID && id.size && name.size == 4 && memcmp(name.data, "GNU", 4) == 0) {
			file->identity.code_id = file_hex(file, id, false);
			file_set_debug_id(file, id, !file->big_endian, 0);
		}
		cursor_seek(&cursor, ALIGN_UP(cursor.offset, alignment));
	}
}

static void add_missing_section(struct objfile *file, const char *name, uint64_t address, struct span bytes)
{
	if (!file_find_section(file, name))
		vec_push(&file->sections, (struct section){name, address, bytes.size, plain_contents(bytes)});
}

static bool read_segment(struct objfile *file, struct cursor entry)
{
	bool is_64 = file->pointer_size == 8;
	uint32_t type = cursor_u32(&entry), flags = is_64 ? cursor_u32(&entry) : 0;
	uint64_t offset = file_word(file, &entry), address = file_word(file, &entry);
	file_word(file, &entry); // p_paddr
	struct span bytes = span_clip(file->bytes, offset, file_word(file, &entry));
	file_word(file, &entry); // p_memsz
	if (!is_64)
		flags = cursor_u32(&entry);
	uint64_t alignment = file_word(file, &entry);
	if (entry.failed)
		return false;
	if (type == PT_LOAD)
		vec_push(&file->segments, (struct segment){address, offset, bytes, flags & PF_X});
	else if (type == PT_NOTE)
		read_notes(file, bytes, alignment);
	else if (type == PT_GNU_EH_FRAME)
		add_missing_section(file, ".eh_frame_hdr", address, bytes);
	else if (type == PT_DYNAMIC)
		add_missing_section(file, ".dynamic", address, bytes);
	return true;
}

static bool read_section_header(const struct objfile *file, const struct table *table, uint64_t index,
                                struct section_header *header)
{
	struct cursor entry = table_entry(file, table, index);
	header->name = cursor_u32(&entry);
	header->type = cursor_u32(&entry);
	header->flags = file_word(file, &entry);
	header->address = file_word(file, &entry);
	header->offset = file_word(file, &entry);
	header->size = file_word(file, &entry);
	header->link = cursor_u32(&entry);
	cursor_u32(&entry); // sh_info
	header->alignment = file_word(file, &entry);
	header->entry_size = file_word(file, &entry);
	return !entry.failed;
}

static struct lazy_section compressed_contents(const struct objfile *file, struct span bytes)
{
	struct cursor cursor = file_cursor(file, bytes, 0);
	uint32_t type = cursor_u32(&cursor);
	cursor_seek(&cursor, file->pointer_size);
	struct lazy_section contents = {COMPRESSION_UNKNOWN, .size = file_word(file, &cursor)};
	file_word(file, &cursor); // ch_addralign
	if (type == ELFCOMPRESS_ZLIB || type == ELFCOMPRESS_ZSTD)
		contents.compression = type == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD;
	contents.stored = cursor_span(&cursor, cursor_left(&cursor));
	return contents;
}

// A section table that is cut off or damaged leaves the segments usable.
static void read_sections(struct objfile *file, struct table table, uint32_t names_index)
{
	struct section_header header;
	if (!table.offset || !read_section_header(file, &table, 0, &header))
		return;
	// Numbers too large for the file's header are in the first entry.
	table.count = table.count ? table.count : header.size;
	if (!read_section_header(file, &table, names_index == SHN_XINDEX ? header.link : names_index, &header))
		return;
	struct span names = span_clip(file->bytes, header.offset, header.size);
	for (uint64_t i = 0; i < table.count && read_section_header(file, &table, i, &header); i++) {
		const char *name = span_text(names, header.name);
		struct span bytes =
			span_clip(file->bytes, header.offset, header.type == SHT_NOBITS ? 0 : header.size);
		struct section section = {
			.name = name ? name : "",
			.address = header.address,
			.size = header.size,
			.contents =
				header.flags & SHF_COMPRESSED ? compressed_contents(file, bytes) : plain_contents(bytes),
			.is_code = header.flags & SHF_EXECINSTR,
			.type = header.type,
			.link = header.link,
			.entry_size = (uint32_t)header.entry_size,
		};
		section.holds_stubs = text_starts_with(section.name, ".plt") || text_equal(section.name, ".iplt");
		file->has_symbol_table |= header.type == SHT_SYMTAB;
		file_add_section(file, section);
		if (header.type == SHT_NOTE)
			read_notes(file, bytes, header.alignment);
	}
}

// Breakpad's stand-in for a build id.
static void identify_by_code(struct objfile *file)
{
	const struct section *text = file_find_section(file, ".text");
	if (!text)
		return;
	uint8_t id[16] = {0};
	for (size_t i = 0; i < MIN(text->contents.stored.size, 4096); i++)
		id[i % sizeof id] ^= text->contents.stored.data[i];
	file_set_debug_id(file, (struct span){id, sizeof id}, !file->big_endian, 0);
}

bool elf_read(struct objfile *file, pc_error *error)
{
	struct cursor cursor = cursor_at(file->bytes, 4);
	uint8_t class = cursor_u8(&cursor), encoding = cursor_u8(&cursor);
	file->format = OBJFILE_ELF;
	file->pointer_size = class == 1 ? 4 : 8;
	file->big_endian = encoding == 2;

	cursor = file_cursor(file, file->bytes, 18);
	file->identity.format = "elf";
	file->identity.arch = arch_name(cursor_u16(&cursor));
	cursor_u32(&cursor); // e_version
	file->entry = file_word(file, &cursor);
	struct table segments = {file_word(file, &cursor)}, sections = {file_word(file, &cursor)};
	cursor_skip(&cursor, 6); // e_flags, e_ehsize
	segments.entry_size = cursor_u16(&cursor);
	segments.count = cursor_u16(&cursor);
	sections.entry_size = cursor_u16(&cursor);
	sections.count = cursor_u16(&cursor);
	uint16_t names_index = cursor_u16(&cursor);
	if (cursor.failed || class < 1 || class > 2 || encoding < 1 || encoding > 2)
		return fail(error, "its ELF header is damaged");

	read_sections(file, sections, names_index);
	for (uint64_t i = 0; i < segments.count; i++)
		if (!read_segment(file, table_entry(file, &segments, i)))
			return fail(error, "its ELF program headers are cut off or damaged");
	if (file->segments.count)
		file->identity.image_base = file->segments.items[0].address;
	if (!file->identity.code_id)
		identify_by_code(file);
	return true;
}
