// The text heap profiles of gperftools and jemalloc: a header, amounts by stack, and a list of mappings.
//
//     heap profile: 3: 600 [9: 1800] @ heapprofile      heap_v2/524288
//     3: 600 [9: 1800] @ 0x4005d0 0x400620                t*: 3: 600 [9: 1800]
//                                                       @ 0x4005d0 0x400620
//     MAPPED_LIBRARIES:                                   t*: 3: 600 [9: 1800]
//                                                         t0: 3: 600 [9: 1800]
//
// The amounts are the blocks and bytes in use, and then those ever allocated.
#include "heap/values.h"
#include "importing/maps.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum {
	PID = 1
};

static const char maps_title[] = "\nMAPPED_LIBRARIES:";

struct amounts {
	struct heap_amount live, allocated;
};

struct header {
	bool is_jemalloc;
	int64_t interval; // 1 where every block was counted
	struct amounts totals;
};

static bool scan_after_blanks(const char **text, const char *literal)
{
	*text = scan_blanks(*text);
	return scan_literal(text, literal);
}

static bool scan_amount(const char **text, struct heap_amount *amount)
{
	*text = scan_blanks(*text);
	if (!scan_count(text, &amount->objects) || !scan_after_blanks(text, ":"))
		return false;
	*text = scan_blanks(*text);
	return scan_count(text, &amount->bytes);
}

static bool scan_amounts(const char **text, struct amounts *amounts)
{
	return scan_amount(text, &amounts->live) && scan_after_blanks(text, "[") &&
	       scan_amount(text, &amounts->allocated) && scan_after_blanks(text, "]");
}

static bool parse_interval(const char *text, int64_t *interval)
{
	bool is_sampled = scan_after_blanks(&text, "heap_v2/") || scan_literal(&text, "heapz_v2/");
	if (!is_sampled || !scan_count(&text, interval))
		return false;
	*interval = MAX(*interval, 1);
	return !*text;
}

// Go's text profiles and tcmalloc's records of growth start alike, but name another kind after the @.
static bool read_header(struct lines *lines, struct header *header)
{
	*header = (struct header){.interval = 1};
	const char *line = lines_next(lines);
	if (line && scan_literal(&line, "heap profile:"))
		return scan_amounts(&line, &header->totals) && scan_after_blanks(&line, "@") &&
		       (text_equal(scan_blanks(line), "heapprofile") || parse_interval(line, &header->interval));
	header->is_jemalloc = true;
	return line && parse_interval(line, &header->interval) && (line = lines_next(lines)) &&
	       scan_after_blanks(&line, "t*:") && scan_amounts(&line, &header->totals);
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	struct header header;
	return read_header(&lines, &header) ? PC_CONFIDENCE_CERTAIN : PC_CONFIDENCE_NONE;
}

static bool parse_stack(const char *text, struct frame_list *frames)
{
	frames->count = 0;
	if (!scan_after_blanks(&text, "@"))
		return false;
	for (uint64_t abs_addr; *(text = scan_blanks(text));) {
		if (frames->count == PC_MAX_FRAMES || !text_read_number(&text, 16, &abs_addr))
			return false;
		if (abs_addr)
			vec_push(frames, (pc_frame){PC_FRAME_RETURN, {abs_addr}});
	}
	return true;
}

// The files hold the samples' plain sums. Like pprof and jeprof, this takes each to be of the mean size.
static struct heap_amount unsample(struct heap_amount sampled, int64_t interval)
{
	if (interval == 1 || !sampled.objects)
		return sampled;
	double chance = heap_chance((double)sampled.bytes / (double)sampled.objects, (double)interval);
	return (struct heap_amount){weight_round((double)sampled.objects / chance),
	                            weight_round((double)sampled.bytes / chance)};
}

// jemalloc counts what was allocated only with prof_accum, and tcmalloc's sampler just repeats what is in
// use.
static bool has_allocated(const struct header *header)
{
	const struct amounts *totals = &header->totals;
	return totals->allocated.objects &&
	       (header->is_jemalloc || header->interval == 1 || totals->allocated.bytes != totals->live.bytes);
}

static void emit_amounts(pc_sink *sink, const struct header *header, struct amounts amounts,
                         const struct frame_list *frames)
{
	pc_value values[HEAP_VALUE_COUNT];
	heap_fill_values(values, unsample(amounts.allocated, header->interval),
	                 unsample(amounts.live, header->interval));
	size_t first = has_allocated(header) ? 0 : HEAP_FIRST_LIVE_VALUE;
	pc_sample_event sample = {
		.pid = PID, .tid = PID, .values = values + first, .value_count = HEAP_VALUE_COUNT - first};
	emit_sample(sink, &sample, frames);
}

// jemalloc follows the sum for all threads with a line for each.
static bool is_of_one_thread(const char *line)
{
	uint64_t thread;
	struct amounts amounts;
	return scan_after_blanks(&line, "t") && text_read_number(&line, 10, &thread) &&
	       scan_literal(&line, ":") && scan_amounts(&line, &amounts);
}

static void emit_samples(struct lines *lines, const struct header *header, pc_sink *sink)
{
	SCOPED(frame_list) frames = {0};
	bool has_stack = false;
	lines->in_data = true;
	for (const char *line; (line = lines_next(lines));) {
		struct amounts amounts;
		const char *rest = line;
		if (!*line || (header->is_jemalloc && is_of_one_thread(line)))
			continue;
		bool is_sample = header->is_jemalloc
		                     ? has_stack && scan_after_blanks(&rest, "t*:") && scan_amounts(&rest, &amounts)
		                     : scan_amounts(&rest, &amounts) && parse_stack(rest, &frames);
		// A line that was cut may have lost digits or callers.
		if (is_sample && !lines->unterminated)
			emit_amounts(sink, header, amounts, &frames);
		has_stack = header->is_jemalloc && parse_stack(line, &frames);
		if (!has_stack && (!is_sample || lines->unterminated))
			lines_reject(lines);
	}
}

static size_t find_maps(struct span bytes)
{
	for (size_t at = 0; at + strlen(maps_title) <= bytes.size; at++)
		if (bytes.data[at] == '\n' && memcmp(bytes.data + at, maps_title, strlen(maps_title)) == 0)
			return at + 1;
	return bytes.size;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span bytes;
	if (!input->map(input, &bytes.data, &bytes.size, error))
		return false;
	size_t maps_offset = find_maps(bytes);
	SCOPED(lines) lines = lines_of_head(bytes.data, maps_offset);
	struct header header;
	if (!read_header(&lines, &header))
		return fail(error, "it lacks the header of a heap profile of gperftools or jemalloc");
	emit_no_timeline(sink, 0);
	emit_metadata(sink, PC_META_METHOD,
	              header.is_jemalloc ? "jemalloc's heap profiler" : "gperftools' heap profiler");
	heap_describe_values(sink, has_allocated(&header) ? 0 : HEAP_FIRST_LIVE_VALUE, header.interval);
	emit_default_value(sink, header.totals.live.bytes || !has_allocated(&header) ? HEAP_INUSE_SPACE
	                                                                             : HEAP_ALLOC_SPACE);

	if (maps_offset == bytes.size)
		emit_note(sink, "the file ends before its list of mappings, so no function has a name");
	SCOPED(maps) maps = {0};
	SCOPED(binaries) binaries = binaries_of(self, sink, input);
	if (!maps_read(&maps, span_slice(bytes, maps_offset, bytes.size - maps_offset), sink, error))
		return false;
	maps_emit(&maps, &binaries, sink, PID);
	emit_samples(&lines, &header, sink);
	return lines_finish(&lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-heap-text",
                .summary = "Reads the heap profiles of gperftools and jemalloc")
