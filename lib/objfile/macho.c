// Mach-O load commands, and the slices of fat files.
#include "objfile/internal.h"

enum {
	CPU_TYPE_X86 = 7,
	CPU_TYPE_ARM = 12,
	CPU_ARCH_ABI64 = 0x01000000,

	LC_SEGMENT = 0x1,
	LC_SYMTAB = 0x2,
	LC_DYSYMTAB = 0xb,
	LC_SEGMENT_64 = 0x19,
	LC_UUID = 0x1b,
	LC_FUNCTION_STARTS = 0x26,
	LC_MAIN = 0x28,

	VM_PROT_EXECUTE = 4,
	S_SYMBOL_STUBS = 8,
	S_ATTR_SOME_INSTRUCTIONS = 0x400,
	NAME_SIZE = 16,
	// Java's class files have the same magic number, and then a version of 45 or more.
	MAX_SLICES = 40,
};

#define FAT_MAGIC 0xcafebabe
#define FAT_MAGIC_64 0xcafebabf
#define MH_MAGIC 0xfeedface
#define MH_MAGIC_64 0xfeedfacf
#define LC_REQ_DYLD 0x80000000
#define S_ATTR_PURE_INSTRUCTIONS 0x80000000

bool macho_has_magic(struct span bytes)
{
	struct cursor cursor = cursor_of(bytes);
	uint32_t magic = cursor_u32(&cursor);
	return magic == MH_MAGIC || magic == MH_MAGIC_64;
}

bool macho_slice(struct span bytes, unsigned index, struct span *slice)
{
	struct cursor cursor = cursor_of(bytes);
	cursor.big_endian = true;
	uint32_t magic = cursor_u32(&cursor), count = cursor_u32(&cursor);
	if ((magic != FAT_MAGIC && magic != FAT_MAGIC_64) || count > MAX_SLICES || index >= count)
		return false;
	size_t word = magic == FAT_MAGIC ? 4 : 8;
	cursor_skip(&cursor, index * (8 + 3 * word) + 8);
	uint64_t offset = cursor_uint(&cursor, word);
	*slice = span_clip(bytes, offset, cursor_uint(&cursor, word));
	return true;
}

static const char *arch_name(uint32_t cpu_type)
{
	bool is_64 = cpu_type & CPU_ARCH_ABI64;
	switch (cpu_type & ~CPU_ARCH_ABI64) {
	case CPU_TYPE_X86:
		return is_64 ? "x86_64" : "x86";
	case CPU_TYPE_ARM:
		return is_64 ? "arm64" : "arm";
	default:
		return NULL;
	}
}

static const char *read_name(struct objfile *file, struct cursor *cursor)
{
	struct span name = cursor_span(cursor, NAME_SIZE);
	return name.data ? arena_text_n(&file->arena, (const char *)name.data, name.size) : "";
}

static const char *elf_spelling(struct objfile *file, const char *name)
{
	// These do not fit in 16 characters.
	static const char *const long_names[] = {".debug_str_offsets", ".zdebug_str_offsets", ".zdebug_line_str",
	                                         ".zdebug_rnglists"};
	const char *stem = text_after(name, "__");
	if (!stem)
		return name;
	for (size_t i = 0; i < COUNT_OF(long_names); i++)
		if (strlen(name) == NAME_SIZE && text_starts_with(long_names[i] + 1, stem))
			return long_names[i];
	return arena_format(&file->arena, ".%s", stem);
}

static void read_section(struct objfile *file, const struct segment *segment, struct cursor *cursor)
{
	struct section section = {.name = elf_spelling(file, read_name(file, cursor))};
	cursor_skip(cursor, NAME_SIZE);
	section.address = file_word(file, cursor);
	section.size = file_word(file, cursor);
	uint32_t offset = cursor_u32(cursor);
	cursor_skip(cursor, 12); // align, reloff, nreloc
	uint32_t flags = cursor_u32(cursor);
	section.link = cursor_u32(cursor);
	section.entry_size = cursor_u32(cursor);
	cursor_skip(cursor, file->pointer_size - 4);
	section.is_code = flags & (S_ATTR_PURE_INSTRUCTIONS | S_ATTR_SOME_INSTRUCTIONS);
	section.holds_stubs = (flags & 0xff) == S_SYMBOL_STUBS;
	if (offset) // zero in a dSYM, and for sections of zeros
		section.contents =
			plain_contents(span_clip(segment->bytes, offset - segment->file_offset, section.size));
	if (!cursor->failed)
		file_add_section(file, section);
}

static void read_segment(struct objfile *file, struct cursor *cursor, struct segment *link_edit)
{
	const char *name = read_name(file, cursor);
	struct segment segment = {.address = file_word(file, cursor)};
	uint64_t memory_size = file_word(file, cursor);
	segment.file_offset = file_word(file, cursor);
	uint64_t size = file_word(file, cursor);
	segment.bytes = file->cache ? span_clip(dyld_cache_bytes_at(file->cache, segment.address), 0, size)
	                            : span_clip(file->bytes, segment.file_offset, size);
	cursor_u32(cursor); // maxprot
	segment.is_code = cursor_u32(cursor) & VM_PROT_EXECUTE;
	uint32_t section_count = cursor_u32(cursor);
	cursor_u32(cursor); // flags
	if (text_equal(name, "__TEXT"))
		file->identity.image_base = segment.address;
	else if (text_equal(name, "__LINKEDIT"))
		*link_edit = segment;
	if (memory_size && size)
		vec_push(&file->segments, segment);
	for (uint32_t i = 0; i < section_count && !cursor->failed; i++)
		read_section(file, &segment, cursor);
}

// Reads an offset and a count. In dyld's cache, offsets belong to whichever file holds __LINKEDIT.
static struct span read_table(struct cursor *cursor, const struct segment *link_edit, size_t entry_size)
{
	uint64_t offset = cursor_u32(cursor) - link_edit->file_offset;
	return span_clip(link_edit->bytes, offset, (uint64_t)cursor_u32(cursor) * entry_size);
}

static void read_command(struct objfile *file, uint32_t type, struct cursor *body, struct segment *link_edit)
{
	if (type == (file->pointer_size == 8 ? LC_SEGMENT_64 : LC_SEGMENT)) {
		read_segment(file, body, link_edit);
	} else if (type == LC_UUID) {
		struct span id = cursor_span(body, 16);
		file->identity.code_id = file_hex(file, id, true);
		file_set_debug_id(file, id, false, 0);
	} else if (type == LC_SYMTAB) {
		struct span entries = read_table(body, link_edit, 8 + file->pointer_size);
		file->symbols = symbol_table_of(entries, read_table(body, link_edit, 1));
	} else if (type == LC_DYSYMTAB) {
		cursor_u32(body);                              // ilocalsym
		file->has_symbol_table = cursor_u32(body) > 1; // `strip` leaves one local symbol behind
		cursor_seek(body, 48);
		file->indirect_symbols = read_table(body, link_edit, 4);
	} else if (type == LC_FUNCTION_STARTS) {
		file->packed_starts = read_table(body, link_edit, 1);
	} else if (type == LC_MAIN) {
		file->entry = file->identity.image_base + cursor_u64(body);
	}
}

bool macho_read(struct objfile *file, pc_error *error)
{
	struct cursor cursor = cursor_of(file->bytes);
	file->format = OBJFILE_MACHO;
	file->pointer_size = cursor_u32(&cursor) == MH_MAGIC_64 ? 8 : 4;
	file->identity.format = "macho";
	file->identity.arch = arch_name(cursor_u32(&cursor));
	cursor_skip(&cursor, 8); // cpusubtype, filetype
	uint32_t count = cursor_u32(&cursor);
	cursor_skip(&cursor, 4 + file->pointer_size); // sizeofcmds, flags, reserved
	struct segment link_edit = {.bytes = file->bytes};
	for (uint32_t i = 0; i < count && !cursor.failed; i++) {
		uint32_t type = cursor_u32(&cursor) & ~LC_REQ_DYLD;
		struct cursor body = cursor_sub(&cursor, (uint64_t)cursor_u32(&cursor) - 8);
		read_command(file, type, &body, &link_edit);
		if (body.failed)
			cursor_fail(&cursor);
	}
	return !cursor.failed || fail(error, "its Mach-O load commands are cut off or damaged");
}
