// PE exports, COFF symbols, and the function bounds in .pdata.
#include "objfile/internal.h"

enum {
	CLASS_EXTERNAL = 2,
	CLASS_STATIC = 3,
	TYPE_FUNCTION = 0x20,
	UNW_FLAG_CHAININFO = 4,
	MAX_CHAIN = 32,
	MAX_PARTS = 256,
	MAX_LEAF_SIZE = 4096,
};

static void visit_coff_symbols(struct objfile *file, const struct symbol_visitor *visitor)
{
	bool has_underscores = text_equal(file->identity.arch, "x86");
	for (struct cursor cursor = cursor_of(file->symbols.entries); cursor_left(&cursor) >= COFF_SYMBOL_SIZE;) {
		struct span short_name = cursor_span(&cursor, 8);
		uint32_t value = cursor_u32(&cursor), section = (uint32_t)cursor_u16(&cursor) - 1;
		struct objfile_symbol symbol = {.is_label = !(cursor_u16(&cursor) & TYPE_FUNCTION)};
		uint8_t class = cursor_u8(&cursor);
		cursor_skip(&cursor, cursor_u8(&cursor) * COFF_SYMBOL_SIZE);
		if ((class != CLASS_EXTERNAL && class != CLASS_STATIC) || section >= file->sections.count ||
		    (!file_place_symbol(file, section, file->sections.items[section].address + value, &symbol) &&
		     !visitor->wants_data))
			continue;
		struct cursor long_name = cursor_of(short_name);
		symbol.name = cursor_u32(&long_name) ? arena_text_n(&file->arena, (const char *)short_name.data, 8)
		                                     : symbol_table_name(&file->symbols, cursor_u32(&long_name));
		if (!symbol.name || symbol.name[0] == '.') // a section's own symbol
			continue;
		symbol.name += has_underscores && symbol.name[0] == '_';
		symbol.binding = class == CLASS_EXTERNAL ? OBJFILE_GLOBAL : OBJFILE_LOCAL;
		visitor->visit(visitor->context, &symbol);
	}
}

// Exports have no size, and a leaf function has no entry in .pdata. The next function, which may well
// have no name, could start after any return or padding, so the name is trusted only that far.
static uint64_t leaf_reach(const struct objfile *file, uint64_t rel_addr)
{
	struct span code = span_clip(objfile_bytes_at(file, rel_addr), 0, MAX_LEAF_SIZE);
	if (text_equal(file->identity.arch, "arm64")) {
		for (struct cursor cursor = cursor_of(code); cursor_left(&cursor);) {
			uint32_t instruction = cursor_u32(&cursor);
			if (instruction >> 26 == 5 || (instruction & 0xffbffc1f) == 0xd61f0000) // b; br, ret
				return cursor.offset;
		}
		return code.size;
	}
	for (size_t size = 1; size < code.size; size++) {
		uint8_t last = code.data[size - 1];
		bool is_padding = last == 0xcc || last == 0x90 || last == 0x00;
		bool is_jump =
			(size >= 2 && code.data[size - 2] == 0xeb) || (size >= 5 && code.data[size - 5] == 0xe9);
		if (((rel_addr + size) % 16 == 0 && (is_padding || is_jump || last == 0xc3)) ||
		    (last == 0xcc && code.data[size] == 0xcc))
			return size;
	}
	return code.size;
}

static void visit_exports(struct objfile *file, const struct symbol_visitor *visitor)
{
	struct cursor header = cursor_at(file->exports, 24);
	uint32_t count = cursor_u32(&header);
	struct span addresses = objfile_bytes_at(file, cursor_u32(&header));
	struct cursor names = cursor_of(objfile_bytes_at(file, cursor_u32(&header)));
	struct cursor ordinals = cursor_of(objfile_bytes_at(file, cursor_u32(&header)));
	for (uint32_t i = 0; i < count && !names.failed; i++) {
		struct objfile_symbol symbol = {span_text(objfile_bytes_at(file, cursor_u32(&names)), 0)};
		struct cursor slot = cursor_at(addresses, (uint64_t)cursor_u16(&ordinals) * 4);
		uint64_t address = file->identity.image_base + cursor_u32(&slot);
		bool is_code = false;
		for (size_t section = 0; section < file->sections.count && !is_code; section++)
			is_code = file_place_symbol(file, section, address, &symbol);
		// An export that leads back into the table is the name of another module's symbol.
		bool is_forwarded =
			(uintptr_t)file_bytes_at(file, address).data - (uintptr_t)file->exports.data < file->exports.size;
		bool is_data = visitor->wants_data && !is_forwarded && file->sections.count;
		if ((!is_code && !is_data) || !symbol.name || ordinals.failed)
			continue;
		symbol.binding = OBJFILE_GLOBAL;
		if (!file->has_symbol_table)
			symbol.reach = leaf_reach(file, symbol.rel_addr);
		visitor->visit(visitor->context, &symbol);
	}
}

void pe_symbols(struct objfile *file, const struct symbol_visitor *visitor)
{
	visit_coff_symbols(file, visitor);
	visit_exports(file, visitor);
}

// MSVC describes one function in several parts, whose unwind information leads back to the first.
static uint64_t x64_entry(const struct objfile *file, uint32_t start, uint32_t info)
{
	for (int depth = 0; depth < MAX_CHAIN; depth++) {
		struct cursor cursor = cursor_of(objfile_bytes_at(file, info & ~UINT32_C(1)));
		if (!(info & 1)) { // with that bit, it points straight at another part
			if (!(cursor_u16(&cursor) >> 3 & UNW_FLAG_CHAININFO))
				break;
			uint8_t code_count = cursor_u8(&cursor);
			cursor_seek(&cursor, 4 + 2 * ALIGN_UP(code_count, 2));
		}
		uint32_t parent = cursor_u32(&cursor);
		cursor_u32(&cursor); // EndAddress
		info = cursor_u32(&cursor);
		if (cursor.failed)
			break;
		start = parent;
	}
	return start;
}

static bool read_part(const struct objfile *file, struct span table, size_t entry_size, size_t index,
                      struct objfile_function *part)
{
	struct cursor cursor = cursor_at(table, index < table.size ? index * entry_size : UINT64_MAX);
	uint32_t start = cursor_u32(&cursor), second = cursor_u32(&cursor);
	if (entry_size == 12) {
		*part = (struct objfile_function){start, second - start, x64_entry(file, start, cursor_u32(&cursor))};
	} else {
		struct cursor xdata = cursor_of(objfile_bytes_at(file, second));
		uint32_t length = second & 3 ? second >> 2 & 0x7ff : cursor_u32(&xdata) & 0x3ffff;
		*part = (struct objfile_function){start, length * 4, start};
	}
	return !cursor.failed;
}

bool pe_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function)
{
	size_t entry_size = text_equal(file->identity.arch, "arm64") ? 8 : 12;
	struct objfile_section table;
	if (file->pointer_size != 8 || !objfile_section(file, ".pdata", &table))
		return false;
	size_t after = 0;
	for (size_t end = table.bytes.size / entry_size; after < end;) {
		size_t middle = after + (end - after) / 2;
		struct cursor entry = cursor_at(table.bytes, middle * entry_size);
		if (cursor_u32(&entry) <= rel_addr)
			after = middle + 1;
		else
			end = middle;
	}
	if (!read_part(file, table.bytes, entry_size, after - 1, function) ||
	    rel_addr - function->rel_addr >= function->size)
		return false;
	struct objfile_function part;
	for (size_t i = 2; i < MAX_PARTS && read_part(file, table.bytes, entry_size, after - i, &part) &&
	                   part.entry == function->entry && part.rel_addr + part.size == function->rel_addr;
	     i++)
		*function = (struct objfile_function){part.rel_addr, part.size + function->size, part.entry};
	for (size_t i = 0; i < MAX_PARTS && read_part(file, table.bytes, entry_size, after + i, &part) &&
	                   part.entry == function->entry && part.rel_addr == function->rel_addr + function->size;
	     i++)
		function->size += part.size;
	return true;
}
