// For --embed-sources: the lines around those that were sampled, and the stacks by line to count them with.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "listing/source.h"

enum {
	NEARBY_LINES = 6,
	MAX_LINE_COLUMNS = 400, // minified code is one line
};

struct source {
	struct source_request request;
	VEC(uint32_t) lines;
};

struct sources {
	struct text_table paths;
	VEC(struct source) all; // as `paths`
};

static void sources_deinit(struct sources *sources)
{
	vec_each (source, &sources->all)
		vec_deinit(&source->lines);
	vec_deinit(&sources->all);
	text_table_deinit(&sources->paths);
}

// Returns the file's row, or -1.
static int64_t add_line(struct sources *sources, const pc_profile *profile, const pc_frame_row *frame,
                        pc_line_row line)
{
	const pc_function_row *function = &profile->functions[line.function];
	if (!function->file)
		return -1;
	uint32_t row = text_table_add(&sources->paths, function->file);
	if (row == sources->all.count)
		vec_push(&sources->all, (struct source){{.file = function->file, .is_in_profile = true}});
	struct source *source = &sources->all.items[row];
	if (!source->request.module && frame->module != PC_NO_ROW && (frame->flags & PC_FRAME_HAS_ADDRESS)) {
		source->request.module = profile->modules[frame->module];
		source->request.rel_addr = frame->address;
	}
	if (line.line)
		vec_push(&source->lines, line.line);
	if (function->line)
		vec_push(&source->lines, function->line);
	return row;
}

static void write_frames(struct json_writer *json, struct sources *sources,
                         const struct call_mapping *mapping)
{
	const pc_profile *profile = mapping->profile;
	json_begin_array(json_key(json, "frames"));
	for (const pc_frame_row *frame = profile->frames; frame < profile->frames + profile->frame_count;
	     frame++) {
		json_begin_array(json);
		for (uint32_t i = frame->first_line; i < frame->first_line + frame->line_count; i++) {
			json_begin_array(json);
			json_integer(json, mapping->function_of_row[profile->lines[i].function]);
			json_integer(json, add_line(sources, profile, frame, profile->lines[i]));
			json_integer(json, profile->lines[i].line);
			json_end_array(json);
		}
		json_end_array(json);
	}
	json_end_array(json);
}

static void write_stacks(struct json_writer *json, const pc_profile *profile)
{
	json_begin_array(json_key(json, "stackParents"));
	for (uint32_t i = 0; i < profile->stack_count; i++)
		json_integer(json, profile->stacks[i].parent == PC_NO_ROW ? -1 : (int64_t)profile->stacks[i].parent);
	json_end_array(json);
	json_begin_array(json_key(json, "stackFrames"));
	for (uint32_t i = 0; i < profile->stack_count; i++)
		json_integer(json, profile->stacks[i].frame);
	json_end_array(json);
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void write_nearby_lines(struct json_writer *json, struct source *source, const char *text)
{
	vec_sort(&source->lines, compare_lines);
	json_begin_object(json_key(json, "lines"));
	size_t next = 0;
	for (uint64_t number = 1; *text; number++) {
		size_t length = strcspn(text, "\n");
		while (next < source->lines.count && (uint64_t)source->lines.items[next] + NEARBY_LINES < number)
			next++;
		if (next < source->lines.count && source->lines.items[next] <= number + NEARBY_LINES) {
			AUTO_FREE char *key = text_format("%" PRIu64, number);
			AUTO_FREE char *whole = text_copy_n(text, length - (length && text[length - 1] == '\r'));
			SCOPED(buffer) line = {0};
			columns_add_cut(&line, whole, MAX_LINE_COLUMNS);
			json_text(json_key(json, key), buffer_text(&line));
		}
		text += length + (text[length] != '\0');
	}
	json_end_object(json);
}

// Returns whether the file could be read.
static bool write_file(struct json_writer *json, const pc_host *host, const pc_profile *profile,
                       struct source *source)
{
	SCOPED(buffer) text = {0};
	uint64_t modified_ns = 0;
	pc_error error = {0};
	bool is_read = source_read(host, &source->request, &text, &modified_ns, &error);
	json_begin_object(json);
	data_write_text(json_key(json, "path"), source->request.file);
	data_write_text(json_key(json, "problem"),
	                !is_read ? error.message
	                : source_is_newer(profile, modified_ns)
	                    ? "The file is newer than the recording, so its lines may no longer match."
	                    : "");
	write_nearby_lines(json, source, buffer_text(&text));
	json_end_object(json);
	return is_read;
}

void data_write_sources(struct json_writer *json, const struct flamegraph *graph)
{
	const struct call_mapping *mapping = graph->series[0].mapping;
	SCOPED(sources) sources = {0};
	json_begin_object(json_key(json, "sources"));
	write_frames(json, &sources, mapping);
	write_stacks(json, mapping->profile);
	size_t read_count = 0;
	json_begin_array(json_key(json, "files"));
	vec_each (source, &sources.all)
		read_count += write_file(json, graph->host, mapping->profile, source);
	json_end_array(json);
	json_end_object(json);
	graph->host->log(graph->host, PC_LOG_INFO,
	                 "embedded lines of %zu of the %zu source files that the profile names", read_count,
	                 sources.all.count);
}
