// The shared cache, which is the only place where macOS keeps its own libraries. The layout is that of
// dyld_cache_format.h in Apple's dyld. Since macOS 12 it is spread over several files.
#include "objfile/internal.h"

// Offsets in each file's header, which ends where its mappings begin.
enum {
	MAPPINGS = 0x10,
	LOCAL_SYMBOLS = 0x48,
	UUID = 0x58,
	IMAGES = 0x88,
	SUBCACHES = 0x188,
	SYMBOLS_UUID = 0x190,
	SUBTYPE = 0x1c8, // came with the subcaches' suffixes
};

enum {
	UUID_SIZE = 16,
	MAX_SUBCACHES = 256
};

struct dyld_cache {
	VEC(struct mapped_file) subcaches;
	VEC(struct segment) mappings;
};

static uint32_t header_size(struct span bytes)
{
	struct cursor cursor = cursor_at(bytes, MAPPINGS);
	return cursor_u32(&cursor);
}

static struct cursor header_field(struct span bytes, size_t offset)
{
	return cursor_at(span_clip(bytes, 0, header_size(bytes)), offset);
}

static void add_mappings(struct dyld_cache *cache, struct span bytes)
{
	struct cursor header = header_field(bytes, MAPPINGS), cursor = cursor_at(bytes, cursor_u32(&header));
	for (uint32_t left = cursor_u32(&header); left && !cursor.failed; left--) {
		uint64_t address = cursor_u64(&cursor), size = cursor_u64(&cursor), offset = cursor_u64(&cursor);
		cursor_skip(&cursor, 8); // protections
		vec_push(&cache->mappings, (struct segment){address, offset, span_clip(bytes, offset, size)});
	}
}

// Empty unless the file is there and belongs to this cache.
static struct span open_subcache(struct dyld_cache *cache, const char *path, const char *suffix,
                                 struct span uuid)
{
	AUTO_FREE char *full_path = text_format("%s%s", path, suffix);
	struct mapped_file file = {0};
	pc_error ignored;
	if (!uuid.data || strpbrk(suffix, "/\\") || !mapped_file_init(&file, full_path, &ignored))
		return (struct span){0};
	vec_push(&cache->subcaches, file);
	struct span own = span_slice(file.bytes, UUID, UUID_SIZE);
	return own.data && memcmp(own.data, uuid.data, UUID_SIZE) == 0 ? file.bytes : (struct span){0};
}

static void add_subcaches(struct objfile *file, struct span bytes, const char *path)
{
	struct cursor header = header_field(bytes, SUBCACHES), cursor = cursor_at(bytes, cursor_u32(&header));
	uint32_t count = cursor_u32(&header);
	for (uint32_t i = 0; i < MIN(count, MAX_SUBCACHES); i++) {
		struct span uuid = cursor_span(&cursor, UUID_SIZE);
		cursor_u64(&cursor); // cacheVMOffset
		const char *suffix = header_size(bytes) > SUBTYPE ? span_text(cursor_span(&cursor, 32), 0)
		                                                  : arena_format(&file->arena, ".%u", i + 1);
		if (suffix)
			add_mappings(file->cache, open_subcache(file->cache, path, suffix, uuid));
	}
}

// Local symbols may have been moved out of the images, into a table of their own.
static void find_local_symbols(struct objfile *file, struct span bytes, const char *path)
{
	bool has_wide_entries = header_size(bytes) >= SYMBOLS_UUID;
	struct cursor header = header_field(bytes, SYMBOLS_UUID);
	struct span separate = open_subcache(file->cache, path, ".symbols", cursor_span(&header, UUID_SIZE));
	bytes = separate.data ? separate : bytes;
	header = header_field(bytes, LOCAL_SYMBOLS);
	uint64_t offset = cursor_u64(&header);
	struct span table = span_clip(bytes, offset, cursor_u64(&header));
	struct cursor info = cursor_of(table);
	uint64_t symbols_offset = cursor_u32(&info), symbol_size = 8 + file->pointer_size;
	cursor_u32(&info); // nlistCount
	uint32_t names_offset = cursor_u32(&info), names_size = cursor_u32(&info);
	struct cursor entries = cursor_at(table, cursor_u32(&info));
	for (uint32_t left = cursor_u32(&info); left && !entries.failed; left--) {
		uint64_t image = cursor_uint(&entries, has_wide_entries ? 8 : 4);
		uint32_t first = cursor_u32(&entries), count = cursor_u32(&entries);
		if (image != file->identity.image_base - file->cache->mappings.items[0].address)
			continue;
		struct span symbols = span_clip(table, symbols_offset + first * symbol_size, count * symbol_size);
		file->local_symbols = symbol_table_of(symbols, span_clip(table, names_offset, names_size));
		file->has_symbol_table = true;
		return;
	}
}

static bool find_image(struct span bytes, const char *uuid, uint64_t *address)
{
	struct cursor header = header_field(bytes, IMAGES), cursor = cursor_at(bytes, cursor_u64(&header));
	SCOPED(buffer) hex = {0};
	for (uint64_t left = cursor_u64(&header); left && !cursor.failed; left--) {
		buffer_cut(&hex, 0);
		text_add_hex(&hex, cursor_span(&cursor, UUID_SIZE), true);
		*address = cursor_u64(&cursor);
		cursor_skip(&cursor, 8); // textSegmentSize, pathOffset
		if (!cursor.failed && id_common_length(uuid, buffer_text(&hex)) == 2 * UUID_SIZE)
			return true;
	}
	return false;
}

struct objfile *dyld_cache_open_image(struct span bytes, const char *path, const char *uuid, pc_error *error)
{
	uint64_t address;
	if (!uuid || !find_image(bytes, uuid, &address)) {
		error_set(error, "this shared cache has no library with the module's UUID");
		return NULL;
	}
	struct objfile *file = file_create((struct span){0});
	file->cache = NEW(struct dyld_cache);
	add_mappings(file->cache, bytes);
	add_subcaches(file, bytes, path);
	file->bytes = dyld_cache_bytes_at(file->cache, address);
	if (macho_has_magic(file->bytes) ? macho_read(file, error)
	                                 : fail(error, "the part of the shared cache that holds it is missing")) {
		find_local_symbols(file, bytes, path);
		return file;
	}
	objfile_close(file);
	return NULL;
}

struct span dyld_cache_bytes_at(const struct dyld_cache *cache, uint64_t address)
{
	return segments_bytes_at(cache->mappings.items, cache->mappings.count, address);
}

void dyld_cache_close(struct dyld_cache *cache)
{
	if (!cache)
		return;
	vec_each (file, &cache->subcaches)
		mapped_file_deinit(file);
	vec_deinit(&cache->subcaches);
	vec_deinit(&cache->mappings);
	free(cache);
}
