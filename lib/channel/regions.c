#include "channel/regions.h"

#include "linux/proc.h"

void regions_deinit(struct regions *regions)
{
	vec_each (region, &regions->list)
		free((char *)region->path);
	vec_deinit(&regions->list);
}

// Those that overlap are equal.
static int compare_places(const void *left, const void *right)
{
	const struct code_region *a = left, *b = right;
	return a->end <= b->start ? -1 : b->end <= a->start;
}

static const struct code_region *find_overlap(const struct regions *regions, const struct code_region *region)
{
	return regions->list.count
	           ? bsearch(region, regions->list.items, regions->list.count, sizeof *region, compare_places)
	           : NULL;
}

static bool has_same(const struct regions *regions, const struct code_region *region)
{
	const struct code_region *other = find_overlap(regions, region);
	return other && other->start == region->start && other->end == region->end &&
	       other->file_offset == region->file_offset && other->inode == region->inode &&
	       text_equal(other->path, region->path);
}

static void append(void *context, const struct code_region *region)
{
	struct regions *regions = context;
	if (region->start >= region->end ||
	    (regions->list.count && region->start < vec_last(&regions->list)->end))
		return;
	vec_push(&regions->list, *region);
	vec_last(&regions->list)->path = text_copy(region->path);
}

static void emit_region(const struct regions *regions, const struct code_region *region, uint64_t time_ns,
                        struct code_files *files, pc_sink *sink)
{
	pc_mapping_event event = code_files_describe(files, region, time_ns);
	event.pid = regions->pid;
	sink->emit(sink, &event.header);
	code_files_release(files);
}

bool regions_replace(struct regions *regions, struct span maps, uint64_t time_ns, struct code_files *files,
                     pc_sink *sink)
{
	AUTO_FREE char *text = text_copy_n((const char *)maps.data, maps.size);
	struct regions fresh = {regions->pid};
	// The last line counts only if it is whole.
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) {
		struct code_region region = {.pid = (uint32_t)regions->pid, .mapped_ns = time_ns};
		if (proc_parse_code_region(line, &region))
			append(&fresh, &region);
	}
	if (!fresh.list.count)
		return false;
	// Generated code stays: some runtimes make theirs unexecutable for a moment while they change it.
	vec_each (region, &regions->list) {
		pc_mapping_event gone = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), .pid = regions->pid,
		                         .start = region->start, .end = region->end};
		if (region->inode && !has_same(&fresh, region))
			sink->emit(sink, &gone.header);
	}
	bool has_new = false;
	vec_each (region, &fresh.list) {
		if (has_same(regions, region))
			continue;
		const struct code_region *old = find_overlap(regions, region);
		region->replaces_file = old ? old->inode : !regions->list.count;
		emit_region(regions, region, time_ns, files, sink);
		has_new = true;
	}
	regions_deinit(regions);
	*regions = fresh;
	return has_new;
}

bool regions_fill_gaps(struct regions *regions, uint64_t time_ns, struct code_files *files, pc_sink *sink)
{
	SCOPED(regions) now = {0};
	proc_each_code_region((uint32_t)regions->pid, append, &now);
	bool has_new = false;
	vec_each (region, &now.list) {
		const struct code_region *old = find_overlap(regions, region);
		if (!old) {
			emit_region(regions, region, time_ns, files, sink);
			vec_push(&regions->list, *region);
			region->path = NULL;
			vec_sort(&regions->list, compare_places);
			has_new = true;
		} else if (code_region_is_anonymous(old) && code_region_is_anonymous(region) &&
		           !sink->find_mapping(sink, regions->pid, region->end - 1)) {
			// A cache of generated code has grown.
			pc_mapping_event grown = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), PC_MAPPING_JIT,
			                          regions->pid, old->end, region->end};
			if (grown.start < grown.end)
				sink->emit(sink, &grown.header);
			has_new |= grown.start < grown.end;
		}
	}
	return has_new;
}
