#include "objfile/internal.h"

enum {
	SMALLEST_PAGE = 4096,
	LARGEST_PAGE = 65536,
};

struct objfile *file_create(struct span bytes)
{
	struct objfile *file = NEW(struct objfile);
	file->bytes = bytes;
	file->identity.size = sizeof file->identity;
	return file;
}

static bool read_headers(struct objfile *file, pc_error *error)
{
	if (span_starts_with(file->bytes, "\177ELF"))
		return elf_read(file, error);
	if (macho_has_magic(file->bytes))
		return macho_read(file, error);
	if (span_starts_with(file->bytes, "MZ"))
		return pe_read(file, error);
	return fail(error, "it is not an ELF, Mach-O or PE file");
}

struct objfile *file_open_thin(struct span bytes, pc_error *error)
{
	struct objfile *file = file_create(bytes);
	if (read_headers(file, error))
		return file;
	objfile_close(file);
	return NULL;
}

struct objfile *objfile_open(struct span bytes, const char *arch, pc_error *error)
{
	struct span slice;
	if (!macho_slice(bytes, 0, &slice))
		return file_open_thin(bytes, error);
	for (unsigned i = 0; macho_slice(bytes, i, &slice); i++) {
		struct objfile *file = file_open_thin(slice, error);
		if (!arch || (file && text_equal(file->identity.arch, arch)))
			return file;
		objfile_close(file);
	}
	error_set(error, "it has no slice for %s", arch);
	return NULL;
}

void objfile_close(struct objfile *file)
{
	if (!file)
		return;
	vec_each (section, &file->sections)
		lazy_section_deinit(&section->contents);
	vec_deinit(&file->sections);
	vec_deinit(&file->segments);
	vec_deinit(&file->starts);
	dyld_cache_close(file->cache);
	arena_deinit(&file->arena);
	mapped_file_deinit(&file->mapping);
	free(file);
}

void objfile_evict(const struct objfile *file)
{
	mapped_file_evict(file->mapping.bytes);
}

enum objfile_format objfile_format(const struct objfile *file)
{
	return file->format;
}

const pc_module *objfile_identity(const struct objfile *file)
{
	return &file->identity;
}

const char *objfile_path(const struct objfile *file)
{
	return file->path;
}

struct span objfile_bytes(const struct objfile *file)
{
	return file->bytes;
}

bool objfile_is_big_endian(const struct objfile *file)
{
	return file->big_endian;
}

unsigned objfile_pointer_size(const struct objfile *file)
{
	return file->pointer_size;
}

uint64_t objfile_entry(const struct objfile *file)
{
	return file->entry ? file->entry - file->identity.image_base : 0;
}

// How surely a mapping at `offset` is one of this segment; 0 if it cannot be. Mappings start on a page,
// but lld and mold start the code in the middle of a page that also ends the segment before.
static int mapping_likelihood(const struct segment *segment, uint64_t offset)
{
	uint64_t lead = offset <= segment->file_offset ? segment->file_offset - offset : UINT64_MAX;
	bool is_inside = offset >= segment->file_offset && offset - segment->file_offset < segment->bytes.size;
	if (!segment->is_code)
		return is_inside;
	if (lead < SMALLEST_PAGE)
		return 4;
	if (is_inside)
		return 3;
	return lead < LARGEST_PAGE ? 2 : 0;
}

bool objfile_rel_addr_of_offset(const struct objfile *file, uint64_t file_offset, uint64_t *rel_addr)
{
	int best = 0;
	vec_each (segment, &file->segments) {
		int likelihood = mapping_likelihood(segment, file_offset);
		if (likelihood > best) {
			best = likelihood;
			*rel_addr = segment->address - segment->file_offset + file_offset - file->identity.image_base;
		}
	}
	return best > 0;
}

struct span segments_bytes_at(const struct segment *segments, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (address - segments[i].address < segments[i].bytes.size)
			return span_clip(segments[i].bytes, address - segments[i].address, UINT64_MAX);
	return (struct span){0};
}

struct span file_bytes_at(const struct objfile *file, uint64_t address)
{
	return segments_bytes_at(file->segments.items, file->segments.count, address);
}

struct span objfile_bytes_at(const struct objfile *file, uint64_t rel_addr)
{
	return file_bytes_at(file, rel_addr + file->identity.image_base);
}

void objfile_code_bounds(const struct objfile *file, uint64_t *start, uint64_t *end)
{
	*start = UINT64_MAX;
	*end = 0;
	vec_each (section, &file->sections) {
		if (section->is_code) {
			*start = MIN(*start, section->address);
			*end = MAX(*end, section->address + section->size);
		}
	}
}

void file_add_section(struct objfile *file, struct section section)
{
	const char *debug_name = text_after(section.name, ".zdebug_");
	if (debug_name)
		section.name = arena_format(&file->arena, ".debug_%.64s", debug_name);
	if (debug_name && span_starts_with(section.contents.stored, "ZLIB")) {
		struct cursor cursor = cursor_at(section.contents.stored, 4);
		cursor.big_endian = true;
		section.contents = (struct lazy_section){COMPRESSION_ZLIB, .size = cursor_u64(&cursor)};
		section.contents.stored = cursor_span(&cursor, cursor_left(&cursor));
	}
	vec_push(&file->sections, section);
}

struct section *file_find_section(const struct objfile *file, const char *name)
{
	vec_each (section, &file->sections)
		if (section->contents.size && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

bool objfile_has_section(const struct objfile *file, const char *name)
{
	return file_find_section(file, name);
}

struct lazy_section *objfile_lazy_section(struct objfile *file, const char *name)
{
	struct section *found = file_find_section(file, name);
	return found ? &found->contents : NULL;
}

bool objfile_section(struct objfile *file, const char *name, struct objfile_section *section)
{
	struct section *found = file_find_section(file, name);
	*section = (struct objfile_section){0};
	if (found)
		*section =
			(struct objfile_section){found->address, lazy_section_read(&found->contents, 0, UINT64_MAX)};
	return section->bytes.size > 0;
}

const char *file_hex(struct objfile *file, struct span bytes, bool upper_case)
{
	SCOPED(buffer) hex = {0};
	text_add_hex(&hex, bytes, upper_case);
	return arena_text(&file->arena, buffer_text(&hex));
}

void file_set_debug_id(struct objfile *file, struct span id, bool is_guid, uint32_t age)
{
	static const uint8_t guid_order[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
	uint8_t bytes[16] = {0};
	for (size_t i = 0; i < MIN(id.size, sizeof bytes); i++)
		bytes[is_guid ? guid_order[i] : i] = id.data[i];
	const char *hex = file_hex(file, (struct span){bytes, sizeof bytes}, true);
	file->identity.debug_id = arena_format(&file->arena, "%s%" PRIX32, hex, age);
}
