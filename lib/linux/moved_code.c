#include "linux/moved_code.h"

#include "linux/proc.h"
#include "os/thread.h"

enum {
	MAX_GAP = 4 << 20, // between segments that are aligned to huge pages
	SMALLEST_PAGE = 4096,
	COMPARED_SIZE = 64 << 10,
};

// Without this, a process with thousands of regions of generated code would have its map read for each.
#define NEIGHBOURS_LAST_NS (10 * NS_PER_MS)

void neighbours_deinit(struct neighbours *neighbours)
{
	vec_each (region, &neighbours->regions)
		free((char *)region->path);
	vec_deinit(&neighbours->regions);
}

static void keep_if_file(void *context, const struct code_region *region)
{
	struct neighbours *neighbours = context;
	if (!region->inode || region->is_shared || code_region_is_anonymous(region))
		return;
	vec_push(&neighbours->regions, *region);
	vec_last(&neighbours->regions)->path = text_copy(region->path);
}

void neighbours_find(struct neighbours *neighbours, const struct code_region *region,
                     const struct code_region *found[2])
{
	if (neighbours->pid != region->pid || region->mapped_ns > neighbours->read_ns ||
	    clock_now_ns() - neighbours->read_ns > NEIGHBOURS_LAST_NS) {
		neighbours_deinit(neighbours);
		proc_each_region(region->pid, keep_if_file, neighbours);
		neighbours->pid = region->pid;
		neighbours->read_ns = clock_now_ns();
	}
	found[0] = found[1] = NULL;
	vec_each (other, &neighbours->regions) {
		if (other->inode == region->inode)
			continue;
		if (other->end <= region->start && region->start - other->end <= MAX_GAP)
			found[0] = other;
		if (other->start >= region->end && other->start - region->end <= MAX_GAP && !found[1])
			found[1] = other;
	}
}

static bool has_same_code(const struct code_region *region, const struct objfile *object, uint64_t rel_addr)
{
	uint64_t start, end, image_base = objfile_identity(object)->image_base, compared = 0;
	objfile_code_bounds(object, &start, &end);
	if (start >= end || rel_addr >= end - image_base)
		return false;
	end = MIN(end - image_base, rel_addr + (region->end - region->start));
	AUTO_FREE uint8_t *theirs = mem_resize(NULL, COMPARED_SIZE, 1);
	for (uint64_t at = MAX(start - image_base, rel_addr); at < end;) {
		struct span ours = objfile_bytes_at(object, at);
		size_t length = (size_t)MIN(MIN(ours.size, COMPARED_SIZE), end - at);
		if (length && (!proc_read_memory(region->pid, region->start + (at - rel_addr), theirs, length) ||
		               memcmp(theirs, ours.data, length) != 0))
			return false;
		compared += length;
		at = length ? at + length : ALIGN_UP(at + 1, SMALLEST_PAGE);
	}
	return compared;
}

// A page of the file may end one segment and begin the next, so a mapping of it may be either's.
bool moved_code_matches(const struct code_region *region, const struct code_region *neighbour,
                        const struct objfile *object, uint64_t *rel_addr)
{
	uint64_t size = neighbour->end - neighbour->start, file_size = objfile_bytes(object).size;
	for (uint64_t skipped = 0, tried = UINT64_MAX; skipped < MIN(size, SMALLEST_PAGE * 2); skipped += 8) {
		uint64_t found, offset = neighbour->file_offset + skipped;
		if (offset >= file_size || !objfile_rel_addr_of_offset(object, offset, &found) ||
		    found - skipped == tried)
			continue;
		tried = found - skipped;
		*rel_addr = tried + (region->start - neighbour->start);
		if (has_same_code(region, object, *rel_addr))
			return true;
	}
	return false;
}
