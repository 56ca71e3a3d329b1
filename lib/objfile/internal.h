// What the readers of each format fill in.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "objfile/symbols.h"
#include "os/file.h"

struct segment {
	uint64_t address, file_offset;
	struct span bytes;
	bool is_code;
};

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZLIB,
	COMPRESSION_ZSTD,
	COMPRESSION_UNKNOWN,
};

struct lazy_section {
	enum compression compression;
	struct span stored; // as in the file, after any compression header
	uint64_t size;      // once decompressed
	uint8_t *unpacked;
	size_t sound_size;         // where the first damage that has been met begins
	struct unpacker *unpacker; // NULL once all is unpacked
	bool is_started;
	bool is_mapped; // `stored` is in a mapped file, so its pages can be given back
};

struct section {
	const char *name; // in ELF's spelling
	uint64_t address, size;
	struct lazy_section contents; // empty where the file holds no bytes for it
	bool is_code, holds_stubs;
	uint32_t type, link, entry_size; // as the format defines them
};

struct symbol_table {
	struct span entries, names;
};

struct symbol_visitor {
	objfile_symbol_fn *visit;
	void *context;
	bool wants_data;
};

enum {
	COFF_SYMBOL_SIZE = 18
};

struct objfile {
	enum objfile_format format;
	pc_module identity;
	struct span bytes;
	bool big_endian;
	unsigned pointer_size;
	uint64_t entry; // link-time
	VEC(struct segment) segments;
	VEC(struct section) sections;
	struct arena arena;
	const char *path;
	struct mapped_file mapping; // unless the bytes are the caller's
	bool has_symbol_table;
	struct symbol_table symbols; // of Mach-O and PE; ELF's are sections

	// Mach-O
	struct dyld_cache *cache;
	struct symbol_table local_symbols;
	struct span indirect_symbols, packed_starts;
	VEC(uint64_t) starts;

	// PE
	struct span exports;
};

static inline struct cursor file_cursor(const struct objfile *file, struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);
	cursor.big_endian = file->big_endian;
	return cursor;
}

// An address or a size, as wide as the file's pointers.
static inline uint64_t file_word(const struct objfile *file, struct cursor *cursor)
{
	return cursor_uint(cursor, file->pointer_size);
}

// As much of that part as the span holds.
static inline struct span span_clip(struct span span, uint64_t offset, uint64_t size)
{
	return span_slice(span, offset, MIN(size, span.size - offset));
}

static inline bool span_starts_with(struct span span, const char *text)
{
	return span.data && span.size >= strlen(text) && memcmp(span.data, text, strlen(text)) == 0;
}

// Drops an unfinished last name, so that no other has to be read to know that it ends.
static inline struct symbol_table symbol_table_of(struct span entries, struct span names)
{
	while (names.size && names.data[names.size - 1])
		names.size--;
	return (struct symbol_table){entries, names};
}

// NULL for a symbol without a name.
static inline const char *symbol_table_name(const struct symbol_table *table, uint32_t offset)
{
	return offset && offset < table->names.size ? (const char *)table->names.data + offset : NULL;
}

static inline struct lazy_section plain_contents(struct span bytes)
{
	return (struct lazy_section){.stored = bytes, .size = bytes.size};
}

struct objfile *file_create(struct span bytes);
// Opens bytes that are not a fat file.
struct objfile *file_open_thin(struct span bytes, pc_error *error);
// Undoes the ".zdebug_" naming of compressed sections, which Go also uses in Mach-O and PE.
void file_add_section(struct objfile *file, struct section section);
// The first of that name that has bytes in the file.
struct section *file_find_section(const struct objfile *file, const char *name);
// From a link-time address to the end of its segment.
struct span file_bytes_at(const struct objfile *file, uint64_t address);
struct span segments_bytes_at(const struct segment *segments, size_t count, uint64_t address);
// Sets the symbol's rel_addr and reach. False unless the section is code and holds the address.
bool file_place_symbol(const struct objfile *file, uint64_t section_index, uint64_t address,
                       struct objfile_symbol *symbol);
const char *file_hex(struct objfile *file, struct span bytes, bool upper_case);
// `is_guid` says that the first three fields of the 16 bytes are little-endian.
void file_set_debug_id(struct objfile *file, struct span id, bool is_guid, uint32_t age);

// How many hex digits agree, in either case.
size_t id_common_length(const char *a, const char *b);

void lazy_section_deinit(struct lazy_section *section);

bool elf_read(struct objfile *file, pc_error *error);
void elf_symbols(struct objfile *file, const struct symbol_visitor *visitor);
void elf_stubs(struct objfile *file, objfile_stub_fn *visit, void *context);

bool macho_has_magic(struct span bytes);
// False past the last slice, and for a file that is not fat.
bool macho_slice(struct span bytes, unsigned index, struct span *slice);
bool macho_read(struct objfile *file, pc_error *error);
void macho_symbols(struct objfile *file, const struct symbol_visitor *visitor);
void macho_stubs(struct objfile *file, objfile_stub_fn *visit, void *context);
bool macho_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function);

// `bytes` are those of the cache's main file, at `path`.
struct objfile *dyld_cache_open_image(struct span bytes, const char *path, const char *uuid, pc_error *error);
struct span dyld_cache_bytes_at(const struct dyld_cache *cache, uint64_t address);
void dyld_cache_close(struct dyld_cache *cache);

bool pe_read(struct objfile *file, pc_error *error);
void pe_symbols(struct objfile *file, const struct symbol_visitor *visitor);
bool pe_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function);
