// The layouts are those of pcHeader, moduledata and _func in Go's src/runtime.
#include "objfile/go_table.h"
#include "objfile/internal.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,
	MAX_BUILD_INFO_OFFSET = 256 * 1024,
	// Words of moduledata.
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_TYPES_1_20 = 37,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_FUNCDATA_1_27 = 43,
};

// Addresses are link-time ones.
struct search {
	struct objfile *file;
	struct go_table table;
	uint64_t header_address, names_address, text_address;
};

static bool is_go(struct objfile *file)
{
	if (file->format != OBJFILE_PE)
		return objfile_has_section(file, ".gopclntab") || objfile_has_section(file, ".go.buildinfo") ||
		       objfile_has_section(file, ".go_buildinfo");
	struct objfile_section data;
	objfile_section(file, ".data", &data);
	for (size_t at = 0; at < MIN(data.bytes.size, MAX_BUILD_INFO_OFFSET); at += 16)
		if (span_starts_with(span_slice(data.bytes, at, 16), "\xff Go buildinf:"))
			return true;
	return false;
}

static bool read_header(struct search *search, struct span bytes, uint64_t address)
{
	const struct objfile *file = search->file;
	struct cursor cursor = file_cursor(file, bytes, 0);
	uint32_t magic = cursor_u32(&cursor);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&cursor))
		return false;
	struct go_table *table = &search->table;
	*table = (struct go_table){magic == MAGIC_1_20, file->big_endian, cursor_u8(&cursor)};
	if (cursor_u8(&cursor) != file->pointer_size)
		return false;
	table->function_count = file_word(file, &cursor);
	file_word(file, &cursor); // nfiles
	search->text_address = file_word(file, &cursor);
	struct span *parts[] = {&table->names, &table->unit_files, &table->files, &table->programs,
	                        &table->functions};
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		*parts[i] = span_clip(bytes, file_word(file, &cursor), UINT64_MAX);
	search->header_address = address;
	search->names_address = address + bytes.size - table->names.size;
	return !cursor.failed && table->names.size && table->function_count &&
	       table->function_count < table->functions.size / 8;
}

// It has a section of its own, except in PE files and where an external linker merged it into another.
static bool find_header(struct search *search)
{
	static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".rdata"};
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		struct objfile_section section;
		objfile_section(search->file, homes[i], &section);
		for (size_t at = 0; at < section.bytes.size; at += 4)
			if (read_header(search, span_clip(section.bytes, at, UINT64_MAX), section.address + at))
				return true;
	}
	return false;
}

static uint64_t word_at(const struct objfile *file, struct span bytes, uint64_t index)
{
	struct cursor cursor = file_cursor(file, bytes, index * file->pointer_size);
	return file_word(file, &cursor);
}

static void read_module_data(struct search *search, struct span module)
{
	const struct objfile *file = search->file;
	// Go 1.27 kept the magic number. It has a length after the start of the types, where their end was.
	bool is_1_27 = word_at(file, module, MODULE_TYPES_1_20 + 1) < word_at(file, module, MODULE_TYPES_1_20);
	unsigned funcdata = !search->table.is_1_20 ? MODULE_FUNCDATA_1_18
	                    : is_1_27              ? MODULE_FUNCDATA_1_27
	                                           : MODULE_FUNCDATA_1_20;
	search->table.funcdata = file_bytes_at(file, word_at(file, module, funcdata));
	search->text_address = word_at(file, module, MODULE_TEXT);
}

// It starts with two pointers into the table, unless the linker has left those to the loader.
static void find_module_data(struct search *search)
{
	static const char *const homes[] = {".go.module", ".go_module", ".noptrdata", ".data"};
	struct objfile *file = search->file;
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		struct objfile_section section;
		objfile_section(file, homes[i], &section);
		for (uint64_t at = 0; at < section.bytes.size / file->pointer_size; at++) {
			if (word_at(file, section.bytes, at) == search->header_address &&
			    word_at(file, section.bytes, at + MODULE_NAMES) == search->names_address) {
				read_module_data(search, span_clip(section.bytes, at * file->pointer_size, UINT64_MAX));
				return;
			}
		}
	}
}

static void note_text_start(void *context, const struct objfile_symbol *symbol)
{
	if (text_equal(symbol->name, "runtime.text"))
		((struct go_table *)context)->text_start = symbol->rel_addr;
}

struct go_table go_table_find(struct objfile *file)
{
	struct search search = {file};
	if (!is_go(file) || !find_header(&search))
		return (struct go_table){0};
	find_module_data(&search);
	if (search.text_address && file_bytes_at(file, search.text_address).size)
		search.table.text_start = search.text_address - file->identity.image_base;
	else
		objfile_symbols(file, note_text_start, &search.table);
	return search.table.text_start ? search.table : (struct go_table){0};
}

static struct cursor table_cursor(const struct go_table *table, struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);
	cursor.big_endian = table->big_endian;
	return cursor;
}

uint32_t go_table_u32(const struct go_table *table, struct span bytes, uint64_t offset)
{
	struct cursor cursor = table_cursor(table, bytes, offset);
	return cursor_u32(&cursor);
}

// An offset into the middle of a name means that what it was read from is not what it seemed.
const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	const char *name = span_text(table->names, offset);
	return name && *name && (!offset || !table->names.data[offset - 1]) ? name : NULL;
}

bool go_table_function(const struct go_table *table, uint64_t rel_addr, struct go_function *function)
{
	uint64_t offset = rel_addr - table->text_start, after = 0;
	for (uint64_t end = table->function_count + 1; after < end;) { // one more entry marks the end
		uint64_t middle = after + (end - after) / 2;
		if (go_table_u32(table, table->functions, middle * 8) <= offset)
			after = middle + 1;
		else
			end = middle;
	}
	if (!after || after > table->function_count)
		return false;
	struct cursor cursor =
		table_cursor(table, table->functions, go_table_u32(table, table->functions, after * 8 - 4));
	uint32_t start = cursor_u32(&cursor), end = go_table_u32(table, table->functions, after * 8);
	*function = (struct go_function){table->text_start + start, end - start};
	function->name = go_table_name(table, cursor_u32(&cursor));
	cursor_skip(&cursor, 8); // args, deferreturn
	function->depth_program = cursor_u32(&cursor);
	function->file_program = cursor_u32(&cursor);
	function->line_program = cursor_u32(&cursor);
	uint64_t pcdata_count = cursor_u32(&cursor);
	function->unit = cursor_u32(&cursor);
	function->start_line = table->is_1_20 ? cursor_u32(&cursor) : 0;
	cursor_u8(&cursor); // funcID
	function->flags = cursor_u8(&cursor);
	cursor_u8(&cursor);
	uint8_t funcdata_count = cursor_u8(&cursor);
	function->inline_program =
		go_table_u32(table, cursor_span(&cursor, pcdata_count * 4), PCDATA_INLINE_INDEX * 4);
	uint32_t tree = go_table_u32(table, cursor_span(&cursor, funcdata_count * 4), FUNCDATA_INLINE_TREE * 4);
	if (funcdata_count > FUNCDATA_INLINE_TREE && tree != UINT32_MAX)
		function->inline_tree = span_clip(table->funcdata, tree, UINT64_MAX);
	return !cursor.failed && function->name && rel_addr - function->start < function->size;
}

// A program is pairs of steps in the value and in the address.
int32_t go_table_value(const struct go_table *table, uint32_t program, uint64_t offset)
{
	struct cursor cursor = cursor_at(table->programs, program);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; program;) {
		uint32_t step = (uint32_t)cursor_uleb(&cursor);
		if ((!step && end) || cursor.failed)
			break;
		value += (step >> 1) ^ -(step & 1);
		end += cursor_uleb(&cursor) * table->instruction_size;
		if (offset < end)
			return (int32_t)value;
	}
	return -1;
}
