// Mach-O symbols, stubs, function starts and debug maps.
#include "objfile/internal.h"

enum {
	N_EXT = 0x01,
	N_SECT = 0x0e,
	N_STAB = 0xe0,
	N_FUN = 0x24,
	N_OSO = 0x66,
};

struct nlist {
	const char *name;
	uint8_t type, section;
	uint64_t value;
};

static bool read_nlist(const struct objfile *file, const struct symbol_table *table, uint64_t index,
                       struct nlist *entry)
{
	struct cursor cursor = cursor_at(table->entries, index * (8 + file->pointer_size));
	entry->name = symbol_table_name(table, cursor_u32(&cursor));
	entry->type = cursor_u8(&cursor);
	entry->section = cursor_u8(&cursor);
	cursor_u16(&cursor); // n_desc
	entry->value = file_word(file, &cursor);
	return !cursor.failed;
}

static const char *plain_name(const char *name)
{
	return name + (name[0] == '_');
}

static void visit_table(struct objfile *file, const struct symbol_table *table,
                        const struct symbol_visitor *visitor)
{
	struct nlist entry;
	for (uint64_t i = 0; read_nlist(file, table, i, &entry); i++) {
		if (!entry.name || (entry.type & (N_STAB | N_SECT)) != N_SECT ||
		    text_starts_with(entry.name, "ltmp") || text_equal(entry.name, "<redacted>"))
			continue;
		struct objfile_symbol symbol = {plain_name(entry.name), entry.value - file->identity.image_base};
		symbol.binding = entry.type & N_EXT ? OBJFILE_GLOBAL : OBJFILE_LOCAL;
		if (file_place_symbol(file, (uint64_t)entry.section - 1, entry.value, &symbol) || visitor->wants_data)
			visitor->visit(visitor->context, &symbol);
	}
}

void macho_symbols(struct objfile *file, const struct symbol_visitor *visitor)
{
	visit_table(file, &file->symbols, visitor);
	visit_table(file, &file->local_symbols, visitor);
}

void macho_stubs(struct objfile *file, objfile_stub_fn *visit, void *context)
{
	vec_each (section, &file->sections) {
		if (!section->holds_stubs || !section->entry_size)
			continue;
		struct cursor indices = cursor_at(file->indirect_symbols, (uint64_t)section->link * 4);
		for (uint64_t offset = 0; offset < section->size && cursor_left(&indices);
		     offset += section->entry_size) {
			struct nlist entry;
			uint64_t rel_addr = section->address + offset - file->identity.image_base;
			if (read_nlist(file, &file->symbols, cursor_u32(&indices), &entry) && entry.name)
				visit(context, &(struct objfile_stub){rel_addr, section->entry_size, plain_name(entry.name)});
		}
	}
}

static void unpack_starts(struct objfile *file)
{
	struct cursor cursor = cursor_of(file->packed_starts);
	uint64_t rel_addr = 0;
	for (uint64_t step; (step = cursor_uleb(&cursor)) && rel_addr + step > rel_addr;)
		vec_push(&file->starts, rel_addr += step);
	file->packed_starts = (struct span){0};
}

bool macho_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function)
{
	unpack_starts(file);
	size_t after = 0;
	for (size_t end = file->starts.count; after < end;) {
		size_t middle = after + (end - after) / 2;
		if (file->starts.items[middle] <= rel_addr)
			after = middle + 1;
		else
			end = middle;
	}
	if (!after)
		return false;
	uint64_t start = file->starts.items[after - 1];
	struct objfile_symbol place;
	for (size_t i = 0; i < file->sections.count; i++) {
		if (!file_place_symbol(file, i, start + file->identity.image_base, &place))
			continue;
		uint64_t gap = after < file->starts.count ? file->starts.items[after] - start : UINT64_MAX;
		*function = (struct objfile_function){start, MIN(gap, place.reach), start};
		return rel_addr - start < function->size;
	}
	return false;
}

void objfile_origins(struct objfile *file, objfile_origin_fn *visit, void *context)
{
	struct objfile_origin origin = {0};
	struct nlist entry;
	for (uint64_t i = 0; file->format == OBJFILE_MACHO && read_nlist(file, &file->symbols, i, &entry); i++) {
		if (entry.type == N_OSO) {
			origin = (struct objfile_origin){entry.name, entry.value};
		} else if (entry.type == N_FUN && entry.section && entry.name) {
			origin.name = plain_name(entry.name);
			origin.rel_addr = entry.value - file->identity.image_base;
		} else if (entry.type == N_FUN && origin.name && origin.object_path) { // the second of a pair
			origin.size = entry.value;
			visit(context, &origin);
			origin.name = NULL;
		}
	}
}
