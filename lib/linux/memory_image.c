#include "linux/memory_image.h"

#include "base/cursor.h"
#include "base/vec.h"
#include "linux/proc.h"
#include "os/thread.h"
#include <elf.h>

enum {
	MAX_IMAGE_SIZE = 256 << 20
};

// Later than this, another file may have taken the place, the path and the inode number of the mapped one.
#define MAX_MAPPING_AGE_NS (50 * NS_PER_MS)

static uint64_t read_word(struct cursor *cursor, bool is_wide)
{
	return is_wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

// glibc turns these entries from link-time addresses into the process's.
static void restore_dynamic(struct buffer *image, struct span dynamic, uint64_t bias, bool is_wide)
{
	size_t word_size = is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
	for (struct cursor entries = cursor_of(dynamic); cursor_left(&entries) >= 2 * word_size;) {
		uint64_t tag = read_word(&entries, is_wide);
		size_t offset = (size_t)(dynamic.data - (const uint8_t *)image->data) + entries.offset;
		uint64_t address = read_word(&entries, is_wide), restored = address - bias;
		if (address >= bias &&
		    (tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
		     tag == DT_JMPREL || tag == DT_PLTGOT || tag == DT_VERSYM))
			memcpy(image->data + offset, &restored, word_size);
	}
}

bool memory_image_restore(struct buffer *image, uint64_t abs_addr)
{
	if (image->size < sizeof(Elf64_Ehdr) || memcmp(image->data, ELFMAG, SELFMAG) != 0 ||
	    image->data[EI_DATA] != ELFDATA2LSB)
		return false;
	bool is_wide = image->data[EI_CLASS] == ELFCLASS64;
	struct cursor header = cursor_at(buffer_span(image), offsetof(Elf64_Ehdr, e_entry));
	read_word(&header, is_wide);
	uint64_t table_offset = read_word(&header, is_wide);
	memset(image->data + header.offset, 0, is_wide ? sizeof(Elf64_Off) : sizeof(Elf32_Off));
	read_word(&header, is_wide);
	cursor_skip(&header, sizeof(Elf64_Word) + sizeof(Elf64_Half)); // the flags, and the header's size
	uint64_t entry_size = cursor_u16(&header), count = cursor_u16(&header);
	memset(image->data + header.offset, 0, 3 * sizeof(Elf64_Half)); // all else about the section table
	uint64_t image_base = UINT64_MAX;
	struct span dynamic = {0};
	for (uint64_t i = 0; i < count; i++) {
		struct cursor entry = cursor_at(buffer_span(image), table_offset + i * entry_size);
		uint32_t type = (uint32_t)read_word(&entry, is_wide);
		uint64_t offset = read_word(&entry, is_wide), address = read_word(&entry, is_wide);
		read_word(&entry, is_wide);
		if (type == PT_LOAD && image_base == UINT64_MAX)
			image_base = address - offset;
		else if (type == PT_DYNAMIC)
			dynamic = span_slice(buffer_span(image), offset, read_word(&entry, is_wide));
	}
	restore_dynamic(image, dynamic, abs_addr - image_base, is_wide);
	return true;
}

struct image_parts {
	const struct code_region *code;
	VEC(struct code_region) regions; // without their paths
	bool has_code, is_done;
};

// A file may be loaded twice, so the parts begin again at each copy's header.
static void collect_part(void *context, const struct code_region *region)
{
	struct image_parts *parts = context;
	const struct code_region *code = parts->code;
	if (parts->is_done || region->inode != code->inode || region->major != code->major ||
	    region->minor != code->minor || !text_starts_with(region->path, code->path) ||
	    !text_ends_with(region->path, DELETED_MARK))
		return;
	if (!region->file_offset && parts->regions.count && vec_last(&parts->regions)->file_offset) {
		parts->is_done = parts->has_code;
		parts->regions.count = parts->has_code ? parts->regions.count : 0;
	}
	parts->has_code |= region->start <= code->start && code->start < region->end;
	if (!parts->is_done)
		vec_push(&parts->regions, *region);
}

static enum image_result read_parts(const struct image_parts *parts, struct buffer *image)
{
	const struct code_region *first = parts->regions.items;
	char magic[SELFMAG];
	if (!parts->has_code || !proc_read_memory(first->pid, first->start, magic, sizeof magic))
		return IMAGE_UNREADABLE;
	if (first->file_offset || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return IMAGE_NOT_ELF;
	vec_each (part, &parts->regions) {
		uint64_t length = part->end - part->start, end = part->file_offset + length;
		if (end > MAX_IMAGE_SIZE)
			return IMAGE_UNREADABLE;
		size_t added = end > image->size ? (size_t)end - image->size : 0;
		memset(buffer_extend(image, added), 0, added);
		// The gaps between segments cannot be read, and nor can pages past the file's end.
		proc_read_memory(part->pid, part->start, image->data + part->file_offset, (size_t)length);
	}
	return memory_image_restore(image, first->start) ? IMAGE_READ : IMAGE_UNREADABLE;
}

enum image_result memory_image_read(const struct code_region *region, struct buffer *image)
{
	if (region->mapped_ns && clock_now_ns() - region->mapped_ns > MAX_MAPPING_AGE_NS)
		return IMAGE_UNREADABLE;
	struct image_parts parts = {region};
	proc_each_region(region->pid, collect_part, &parts);
	enum image_result result = read_parts(&parts, image);
	vec_deinit(&parts.regions);
	return result;
}
