#include "importing/maps.h"

#include "lines/lines.h"
#include "lines/scan.h"

void maps_deinit(struct maps *maps)
{
	vec_deinit(&maps->mappings);
	arena_deinit(&maps->paths);
}

// "START-END r-xp OFFSET DEVICE INODE PATH", or from old versions "START-END: PATH".
static bool parse_mapping(const char *line, struct file_mapping *mapping, bool *is_executable)
{
	*mapping = (struct file_mapping){0};
	if (!text_read_number(&line, 16, &mapping->start) || !scan_literal(&line, "-") ||
	    !text_read_number(&line, 16, &mapping->end))
		return false;
	*is_executable = scan_literal(&line, ":");
	if (!*is_executable) {
		line = scan_blanks(line);
		if (strspn(line, "rwxps-") != 4)
			return false;
		*is_executable = line[2] == 'x';
		line = scan_blanks(line + 4);
		if (!text_read_number(&line, 16, &mapping->file_offset))
			return false;
		line = scan_blanks(line);
		line = scan_blanks(line + strcspn(line, " \t"));
		if (!text_read_number(&line, 10, &mapping->inode))
			return false;
	}
	mapping->path = scan_blanks(line);
	return true;
}

static int compare_places(const void *left, const void *right)
{
	const struct file_mapping *a = left, *b = right;
	int order = strcmp(a->path, b->path);
	return order                              ? order
	       : a->file_offset != b->file_offset ? COMPARE(a->file_offset, b->file_offset)
	                                          : COMPARE(a->start, b->start);
}

// macOS lists every segment as code. The system's libraries share huge ones, which must not hide a
// __TEXT, the segment at offset 0.
static int compare_worth(const void *left, const void *right)
{
	const struct file_mapping *a = left, *b = right;
	if (!a->file_offset != !b->file_offset)
		return a->file_offset ? -1 : 1;
	return COMPARE(b->end - b->start, a->end - a->start);
}

// It lists the program's __PAGEZERO too, as a second mapping of offset 0 below __TEXT.
static void drop_page_zero(struct maps *maps)
{
	vec_sort(&maps->mappings, compare_places);
	size_t kept = 0;
	for (size_t i = 0; i < maps->mappings.count; i++) {
		const struct file_mapping *mapping = &maps->mappings.items[i], *next = mapping + 1;
		if (i + 1 < maps->mappings.count && !mapping->inode && *mapping->path && !next->file_offset &&
		    text_equal(mapping->path, next->path))
			maps->program = mapping->path;
		else
			maps->mappings.items[kept++] = *mapping;
	}
	maps->mappings.count = kept;
}

bool maps_read(struct maps *maps, struct span text, pc_sink *sink, pc_error *error)
{
	SCOPED(lines) lines = lines_of_head(text.data, text.size);
	lines.in_data = true;
	const char *build = "";
	for (const char *line; (line = lines_next(&lines));) {
		struct file_mapping mapping;
		bool is_executable;
		line = scan_blanks(line);
		if (scan_literal(&line, "build=")) {
			build = arena_text(&maps->paths, line);
		} else if (!parse_mapping(line, &mapping, &is_executable)) {
			if (*line && !text_equal(line, "MAPPED_LIBRARIES:"))
				lines_reject(&lines);
		} else if (is_executable && mapping.start < mapping.end) {
			const char *prefix = scan_literal(&mapping.path, "$build") ? build : "";
			mapping.path = arena_format(&maps->paths, "%.4096s%s", prefix, mapping.path);
			if (!maps->program && *mapping.path && !strstr(mapping.path, ".so") &&
			    !strstr(mapping.path, ".dylib"))
				maps->program = mapping.path;
			vec_push(&maps->mappings, mapping);
		}
	}
	drop_page_zero(maps);
	vec_sort(&maps->mappings, compare_worth);
	lines.is_appendix = true;
	return lines_finish(&lines, sink, error);
}

void maps_emit(const struct maps *maps, struct binaries *binaries, pc_sink *sink, uint64_t pid)
{
	if (maps->program)
		emit_process_name(sink, pid, text_file_name(maps->program));
	// The best come last, and are the ones to judge a file by.
	for (size_t i = maps->mappings.count; i-- > 0;)
		if (!path_is_anonymous(maps->mappings.items[i].path))
			binaries_describe(binaries, &maps->mappings.items[i], &(pc_mapping_event){0});
	vec_each (mapping, &maps->mappings) {
		pc_mapping_event event;
		if (path_is_anonymous(mapping->path))
			continue;
		binaries_describe(binaries, mapping, &event);
		event.pid = pid;
		sink->emit(sink, &event.header);
	}
	binaries_finish(binaries);
}
