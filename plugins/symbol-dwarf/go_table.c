// The layouts are those of moduledata, _func and inlinedCall in Go's src/runtime.
#include "go_table.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "objfile/go_header.h"

enum {
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,
	MAX_INLINE_DEPTH = 256,
	MAX_BUILD_INFO_OFFSET = 256 * 1024,
	// Words of moduledata.
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
};

struct go_table {
	struct objfile *file;
	struct go_header header;
	struct span funcdata;
	VEC(struct dwarf_frame) frames;
};

struct go_function {
	uint64_t start, size;
	uint32_t name, file_program, line_program, inline_program, unit, start_line;
	struct span inline_tree;
};

static struct cursor go_cursor(const struct go_table *table, struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);
	cursor.big_endian = objfile_is_big_endian(table->file);
	return cursor;
}

static struct span bytes_at(const struct go_table *table, uint64_t address)
{
	return objfile_bytes_at(table->file, address - objfile_identity(table->file)->image_base);
}

static bool is_go(struct objfile *file)
{
	if (objfile_format(file) != OBJFILE_PE)
		return objfile_has_section(file, ".go.buildinfo") || objfile_has_section(file, ".go_buildinfo");
	static const char magic[] = "\xff Go buildinf:";
	struct objfile_section data;
	objfile_section(file, ".data", &data);
	for (size_t at = 0; at + 16 <= MIN(data.bytes.size, MAX_BUILD_INFO_OFFSET); at += 16)
		if (memcmp(data.bytes.data + at, magic, strlen(magic)) == 0)
			return true;
	return false;
}

// It has a section of its own, except in PE files and where an external linker merged it into another.
static bool find_header(struct go_table *table, uint64_t *address)
{
	static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".rdata"};
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		struct objfile_section section;
		objfile_section(table->file, homes[i], &section);
		for (size_t at = 0; at < section.bytes.size; at += 4) {
			*address = section.address + at;
			if (go_header_read(&table->header, table->file,
			                   span_slice(section.bytes, at, section.bytes.size - at)))
				return true;
		}
	}
	return false;
}

static uint64_t word_at(const struct go_table *table, struct span bytes, uint64_t index)
{
	unsigned size = objfile_pointer_size(table->file);
	struct cursor cursor = go_cursor(table, bytes, index * size);
	return cursor_uint(&cursor, size);
}

// Only moduledata says where the trees of inlined calls are. It starts with two pointers into the table.
static void read_module_data(struct go_table *table, uint64_t header_address)
{
	static const char *const homes[] = {".go.module", ".go_module", ".noptrdata", ".data"};
	unsigned word = objfile_pointer_size(table->file);
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		struct objfile_section section;
		objfile_section(table->file, homes[i], &section);
		for (uint64_t at = 0; at < section.bytes.size / word; at++) {
			if (word_at(table, section.bytes, at) != header_address ||
			    word_at(table, section.bytes, at + MODULE_NAMES) !=
			        header_address + table->header.names_offset)
				continue;
			table->header.text_address = word_at(table, section.bytes, at + MODULE_TEXT);
			uint64_t funcdata = at + (table->header.is_1_20 ? MODULE_FUNCDATA_1_20 : MODULE_FUNCDATA_1_18);
			table->funcdata = bytes_at(table, word_at(table, section.bytes, funcdata));
			return;
		}
	}
}

struct go_table *go_table_open(struct objfile *file)
{
	struct go_table table = {file};
	uint64_t address;
	if (!is_go(file) || !find_header(&table, &address))
		return NULL;
	read_module_data(&table, address);
	return table.header.text_address ? mem_copy(&table, sizeof table) : NULL;
}

void go_table_close(struct go_table *table)
{
	if (table)
		vec_deinit(&table->frames);
	free(table);
}

bool go_table_is_complete(const struct go_table *table)
{
	return table->funcdata.size > 0;
}

static uint32_t u32_at(const struct go_table *table, struct span bytes, uint64_t offset)
{
	struct cursor cursor = go_cursor(table, bytes, offset);
	return cursor_u32(&cursor);
}

static bool find_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint64_t offset = address - table->header.text_address, after = 0;
	for (uint64_t end = table->header.function_count + 1; after < end;) { // one more entry marks the end
		uint64_t middle = after + (end - after) / 2;
		if (u32_at(table, table->header.functions, middle * 8) <= offset)
			after = middle + 1;
		else
			end = middle;
	}
	if (!after || after > table->header.function_count)
		return false;
	struct cursor cursor =
		go_cursor(table, table->header.functions, u32_at(table, table->header.functions, after * 8 - 4));
	uint32_t start = cursor_u32(&cursor);
	*function = (struct go_function){table->header.text_address + start,
	                                 u32_at(table, table->header.functions, after * 8) - start};
	function->name = cursor_u32(&cursor);
	cursor_skip(&cursor, 12); // args, deferreturn, pcsp
	function->file_program = cursor_u32(&cursor);
	function->line_program = cursor_u32(&cursor);
	uint64_t pcdata_count = cursor_u32(&cursor);
	function->unit = cursor_u32(&cursor);
	function->start_line = table->header.is_1_20 ? cursor_u32(&cursor) : 0;
	cursor_skip(&cursor, 3); // funcID, flag
	uint8_t funcdata_count = cursor_u8(&cursor);
	function->inline_program = u32_at(table, cursor_span(&cursor, pcdata_count * 4), PCDATA_INLINE_INDEX * 4);
	uint32_t tree = u32_at(table, cursor_span(&cursor, funcdata_count * 4), FUNCDATA_INLINE_TREE * 4);
	if (funcdata_count > FUNCDATA_INLINE_TREE && tree != UINT32_MAX)
		function->inline_tree = span_slice(table->funcdata, tree, table->funcdata.size - tree);
	return !cursor.failed;
}

// A program is pairs of steps in a value and in the address. Gives -1 where it says nothing.
static int32_t value_at(const struct go_table *table, uint32_t program, uint64_t offset)
{
	struct cursor cursor = cursor_at(table->header.programs, program);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; program;) {
		uint32_t step = (uint32_t)cursor_uleb(&cursor);
		if ((!step && end) || cursor.failed)
			break;
		value += (step >> 1) ^ -(step & 1);
		end += cursor_uleb(&cursor) * table->header.instruction_size;
		if (offset < end)
			return (int32_t)value;
	}
	return -1;
}

// An offset into the middle of a name means that what it was read from is not what it seemed.
static const char *name_at(const struct go_table *table, uint32_t offset)
{
	const char *name = span_text(table->header.names, offset);
	return name && *name && (!offset || !table->header.names.data[offset - 1]) ? name : NULL;
}

static struct dwarf_frame frame_at(const struct go_table *table, const struct go_function *function,
                                   uint64_t offset)
{
	int32_t file = value_at(table, function->file_program, offset);
	int32_t line = value_at(table, function->line_program, offset);
	if (file < 0 || line < 0)
		return (struct dwarf_frame){0};
	uint32_t path = u32_at(table, table->header.unit_files, ((uint64_t)function->unit + (uint32_t)file) * 4);
	return (struct dwarf_frame){.file = span_text(table->header.files, path), .line = (uint32_t)line};
}

// Moves *offset out to the call in the function itself.
static bool add_inlined_frames(struct go_table *table, const struct go_function *function, uint64_t *offset)
{
	for (int32_t index; (index = value_at(table, function->inline_program, *offset)) >= 0;) {
		struct dwarf_frame frame = frame_at(table, function, *offset);
		uint64_t start = table->header.is_1_20 ? (uint64_t)index * 16 + 4 : (uint64_t)index * 20 + 12;
		struct cursor call = go_cursor(table, function->inline_tree, start);
		frame.name = name_at(table, cursor_u32(&call));
		*offset = cursor_u32(&call);
		frame.function_line = table->header.is_1_20 ? cursor_u32(&call) : 0;
		if (call.failed || !frame.name || *offset >= function->size ||
		    table->frames.count == MAX_INLINE_DEPTH)
			return false;
		vec_push(&table->frames, frame);
	}
	return true;
}

bool go_table_lookup(struct go_table *table, uint64_t address, struct dwarf_place *place)
{
	struct go_function function;
	if (!find_function(table, address, &function))
		return false;
	uint64_t offset = address - function.start;
	if (value_at(table, function.line_program, offset) < 0) // padding, or C
		return false;
	table->frames.count = 0;
	struct dwarf_frame outermost = {0};
	if (add_inlined_frames(table, &function, &offset))
		outermost = frame_at(table, &function, offset);
	else
		table->frames.count = 0;
	outermost.name = name_at(table, function.name);
	outermost.function_line = function.start_line;
	vec_push(&table->frames, outermost);
	*place = (struct dwarf_place){table->frames.items, table->frames.count, function.start, function.size,
	                              function.start};
	return outermost.name;
}
