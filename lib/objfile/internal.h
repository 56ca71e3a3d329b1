// What the readers of each format fill in.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "objfile/objfile.h"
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
	size_t consumed, filled;
	void *stream;
	bool has_ended;
};

struct section {
	const char *name; // in ELF's spelling
	uint64_t address, size;
	struct lazy_section contents; // empty where the file holds no bytes for it
	bool is_code;
	uint32_t type, link, entry_size; // as the format defines them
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

static inline struct lazy_section plain_contents(struct span bytes)
{
	return (struct lazy_section){.stored = bytes, .size = bytes.size};
}

// Undoes the ".zdebug_" naming of compressed sections, which Go also uses in Mach-O and PE.
void file_add_section(struct objfile *file, struct section section);
// The first of that name that has bytes in the file.
struct section *file_find_section(const struct objfile *file, const char *name);
// From a link-time address to the end of its segment.
struct span file_bytes_at(const struct objfile *file, uint64_t address);
const char *file_hex(struct objfile *file, struct span bytes, bool upper_case);
// `is_guid` says that the first three fields of the 16 bytes are little-endian.
void file_set_debug_id(struct objfile *file, struct span id, bool is_guid, uint32_t age);

void lazy_section_deinit(struct lazy_section *section);

bool elf_read(struct objfile *file, pc_error *error);
