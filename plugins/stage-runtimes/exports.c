#include "exports.h"

#include "base/cursor.h"
#include "base/text.h"

enum {
	SYMBOL_SIZE = 24,
	TYPE_THREAD_LOCAL = 6,
};

static struct span section_bytes(struct objfile *file, const char *name)
{
	struct objfile_section section;
	return objfile_section(file, name, &section) ? section.bytes : (struct span){0};
}

void exports_init(struct exports *exports, struct span bytes)
{
	pc_error ignored;
	struct objfile *file = bytes.data ? objfile_open(bytes, NULL, &ignored) : NULL;
	*exports = (struct exports){file};
	if (file && objfile_pointer_size(file) == 8) {
		exports->dynamic =
			(struct symbol_list){section_bytes(file, ".dynsym"), section_bytes(file, ".dynstr")};
		exports->hash_table = section_bytes(file, ".gnu.hash");
	}
}

void exports_deinit(struct exports *exports)
{
	objfile_close(exports->file);
}

// The link-time address of the entry at `index` if it defines `name`, or 0.
static uint64_t match(struct symbol_list list, uint64_t index, const char *name, uint64_t *size)
{
	struct cursor entry = cursor_at(list.entries, index * SYMBOL_SIZE);
	uint32_t name_offset = cursor_u32(&entry);
	unsigned type = cursor_u16(&entry) & 0xf, section = cursor_u16(&entry);
	if (!section || type == TYPE_THREAD_LOCAL || !text_equal(span_text(list.names, name_offset), name))
		return 0;
	uint64_t address = cursor_u64(&entry);
	*size = cursor_u64(&entry);
	return address;
}

static uint64_t search_all(struct symbol_list list, const char *name, uint64_t *size)
{
	uint64_t address = 0;
	for (uint64_t i = 0; !address && i < list.entries.size / SYMBOL_SIZE; i++)
		address = match(list, i, name, size);
	return address;
}

static uint64_t search_by_hash(const struct exports *exports, const char *name, uint64_t *size)
{
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	struct cursor table = cursor_of(exports->hash_table);
	uint64_t bucket_count = cursor_u32(&table), first = cursor_u32(&table), filter_words = cursor_u32(&table);
	uint64_t buckets = 16 + filter_words * 8;
	cursor_seek(&table, buckets + hash % MAX(bucket_count, 1) * 4);
	uint64_t index = cursor_u32(&table), address = 0;
	if (!index || index < first)
		return 0;
	cursor_seek(&table, buckets + (bucket_count + index - first) * 4);
	// The lowest bit marks the end of a bucket's chain.
	for (uint32_t link = 0; !address && !(link & 1) && !table.failed; index++) {
		link = cursor_u32(&table);
		address = (link | 1) == (hash | 1) ? match(exports->dynamic, index, name, size) : 0;
	}
	return address;
}

static uint64_t rel_addr_of(const struct exports *exports, uint64_t address)
{
	return address ? address - objfile_identity(exports->file)->image_base : 0;
}

uint64_t exports_find(const struct exports *exports, const char *name, uint64_t *size)
{
	return rel_addr_of(exports, exports->hash_table.size ? search_by_hash(exports, name, size)
	                                                     : search_all(exports->dynamic, name, size));
}

uint64_t exports_find_any(const struct exports *exports, const char *name, uint64_t *size)
{
	uint64_t rel_addr = exports_find(exports, name, size);
	if (rel_addr || !exports->dynamic.entries.size)
		return rel_addr;
	struct symbol_list all = {section_bytes(exports->file, ".symtab"),
	                          section_bytes(exports->file, ".strtab")};
	return rel_addr_of(exports, search_all(all, name, size));
}
