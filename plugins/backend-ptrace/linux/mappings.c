#include "mappings.h"

#include "linux/proc.h"
#include "os/thread.h"
#include <limits.h>
#include <unistd.h>

// For what no stack shows, such as the files that announce JIT code.
static const uint64_t scan_interval_ns = 100 * NS_PER_MS;

static const struct code_region *find(const struct mappings *mappings, uint64_t abs_addr)
{
	size_t low = 0, high = mappings->regions.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct code_region *region = &mappings->regions.items[middle];
		if (abs_addr >= region->end)
			low = middle + 1;
		else if (abs_addr < region->start)
			high = middle;
		else
			return region;
	}
	return NULL;
}

static bool has_same(const struct mappings *mappings, const struct code_region *region)
{
	const struct code_region *other = find(mappings, region->start);
	return other && other->start == region->start && other->end == region->end &&
	       other->file_offset == region->file_offset && other->inode == region->inode &&
	       text_equal(other->path, region->path);
}

static void keep_region(void *context, const struct code_region *region)
{
	struct mappings *mappings = context;
	vec_push(&mappings->regions, *region);
	vec_last(&mappings->regions)->path = text_copy(region->path);
}

bool mappings_scan(struct mappings *mappings, uint32_t pid, uint32_t tid, struct code_files *files,
                   pc_sink *sink)
{
	struct mappings fresh = {.scanned_ns = clock_now_ns()};
	proc_each_code_region(tid, keep_region, &fresh);
	if (!fresh.regions.count)
		return false;
	bool has_changed = false;
	vec_each (region, &mappings->regions) {
		if (has_same(&fresh, region))
			continue;
		pc_mapping_event gone = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, fresh.scanned_ns), .pid = pid,
		                         .start = region->start, .end = region->end};
		sink->emit(sink, &gone.header);
		has_changed = true;
	}
	vec_each (region, &fresh.regions) {
		if (has_same(mappings, region))
			continue;
		pc_mapping_event added = code_files_describe(files, region, fresh.scanned_ns);
		added.pid = pid;
		sink->emit(sink, &added.header);
		code_files_release(files);
		has_changed = true;
	}
	fresh.vain_scans = has_changed ? 0 : mappings->vain_scans + 1;
	mappings_deinit(mappings);
	*mappings = fresh;
	return has_changed;
}

// The link exists only while a file is mapped at exactly that range.
static bool is_still_mapped(uint32_t tid, const struct code_region *region)
{
	char link[80], path[PATH_MAX + 16];
	snprintf(link, sizeof link, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, region->start, region->end);
	ssize_t length = readlink(link, path, sizeof path - 1);
	path[MAX(length, 0)] = '\0';
	return region->inode ? text_equal(path, region->path) : length < 0;
}

bool mappings_hold(const struct mappings *mappings, uint32_t tid, const pc_frame *frames, size_t count,
                   bool is_stuck)
{
	// A walk is stuck at a caller in a new library too. Some always are, so each vain scan doubles the wait.
	uint64_t patience_ns =
		is_stuck ? ((UINT64_C(1) << MIN(mappings->vain_scans, 16)) - 1) * NS_PER_MS : UINT64_MAX;
	if (clock_now_ns() - mappings->scanned_ns >= MIN(patience_ns, scan_interval_ns))
		return false;
	const struct code_region *checked[8] = {0};
	for (size_t i = 0; i < count; i++) {
		const struct code_region *region =
			find(mappings, frames[i].abs_addr - (frames[i].kind == PC_FRAME_RETURN));
		if (!region)
			return false;
		const struct code_region **slot =
			&checked[(size_t)(region - mappings->regions.items) % COUNT_OF(checked)];
		if (*slot != region && !is_still_mapped(tid, region))
			return false;
		*slot = region;
	}
	return true;
}

void mappings_deinit(struct mappings *mappings)
{
	vec_each (region, &mappings->regions)
		free((char *)region->path);
	vec_deinit(&mappings->regions);
	mappings->scanned_ns = 0;
}
