// The function's source lines.
#include "annotation.h"

#include "base/text.h"
#include "listing/source.h"

enum {
	TAB_WIDTH = 4,
	TRAILING_LINES = 3
};

// The function's lines in one file. Number 0 is for samples that have no line.
struct page {
	const struct annotation *annotation;
	uint32_t function_row;
	VEC(uint32_t) numbers;
	struct map row_of_number;
	struct buffer source;
	VEC(const char *) texts; // of the whole file, from line 1
};

static void page_deinit(struct page *page)
{
	vec_deinit(&page->numbers);
	map_deinit(&page->row_of_number);
	buffer_deinit(&page->source);
	vec_deinit(&page->texts);
}

static void split_source(struct page *page)
{
	for (char *at = page->source.data; at && *at;) {
		vec_push(&page->texts, at);
		char *end = at + strcspn(at, "\n");
		char *next = *end ? end + 1 : end;
		*(end > at && end[-1] == '\r' ? end - 1 : end) = '\0';
		at = next;
	}
}

static void add_number(struct page *page, uint32_t number)
{
	if (map_find(&page->row_of_number, number))
		return;
	map_insert(&page->row_of_number, number);
	vec_push(&page->numbers, number);
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

// Collects the lines that were sampled, and returns a request for their file.
static struct source_request find_lines(struct page *page)
{
	const pc_profile *profile = page->annotation->profile;
	struct source_request request = {profile->functions[page->function_row].file, .is_in_profile = true};
	for (const pc_frame_row *frame = profile->frames; frame < profile->frames + profile->frame_count;
	     frame++) {
		for (uint32_t level = 0; level < frame->line_count; level++) {
			const pc_line_row *line = &profile->lines[frame->first_line + level];
			if (line->function != page->function_row)
				continue;
			add_number(page, line->line);
			request.language = pc_frame_language(profile, (uint32_t)(frame - profile->frames));
			if (frame->module != PC_NO_ROW && (frame->flags & PC_FRAME_HAS_ADDRESS)) {
				request.module = profile->modules[frame->module];
				request.rel_addr = frame->address;
			}
		}
	}
	vec_sort(&page->numbers, compare_numbers);
	return request;
}

// Adds the lines around the sampled ones, from where the function starts.
static void fill_lines(struct page *page)
{
	uint32_t first = page->numbers.items[page->numbers.count > 1 && !page->numbers.items[0]];
	uint32_t start = page->annotation->profile->functions[page->function_row].line;
	size_t end = MIN((size_t)*vec_last(&page->numbers) + TRAILING_LINES, page->texts.count);
	for (size_t number = start && start < first ? start : first; number && number <= end; number++)
		add_number(page, (uint32_t)number);
	vec_sort(&page->numbers, compare_numbers);
	for (size_t row = 0; row < page->numbers.count; row++)
		map_insert(&page->row_of_number, page->numbers.items[row])->number = row;
}

static uint32_t row_of_frame(const void *context, const pc_frame_row *frame, uint32_t level)
{
	const struct page *page = context;
	const pc_line_row *line = &page->annotation->profile->lines[frame->first_line + level];
	return line->function == page->function_row ? (uint32_t)map_find(&page->row_of_number, line->line)->number
	                                            : NO_ROW;
}

static void add_line(const void *context, size_t row, struct buffer *out)
{
	const struct page *page = context;
	uint32_t number = page->numbers.items[row];
	if (!number) {
		buffer_format(out, "%5s  (no line)", "");
		return;
	}
	SCOPED(buffer) text = {0};
	for (const char *at = number <= page->texts.count ? page->texts.items[number - 1] : ""; *at; at++) {
		if (*at == '\t')
			buffer_format(&text, "%*s", (int)(TAB_WIDTH - text.size % TAB_WIDTH), "");
		else
			buffer_add_char(&text, *at);
	}
	buffer_format(out, "%5" PRIu32 "%s", number, text.size ? "  " : "");
	text_add_printable(out, buffer_text(&text));
}

static void add_page(const struct annotation *annotation, uint32_t function_row)
{
	SCOPED(page) page = {annotation, function_row};
	struct source_request request = find_lines(&page);
	if (!page.numbers.count)
		return;
	buffer_add_text(annotation->out, "\nSource: ");
	text_add_printable(annotation->out,
	                   request.file ? request.file : "unknown; build with -g, or use --symbol-dir");
	buffer_add_char(annotation->out, '\n');
	if (!request.file && !*vec_last(&page.numbers))
		return;
	pc_error error;
	uint64_t modified_ns = 0;
	if (request.file && !source_read(annotation->host, &request, &page.source, &modified_ns, &error))
		annotation_add_excuse(annotation, &error);
	split_source(&page);
	if (source_is_newer(annotation->profile, modified_ns) ||
	    (page.texts.count && *vec_last(&page.numbers) > page.texts.count))
		buffer_add_text(annotation->out,
		                "  This file has changed since the recording, so its lines may not match.\n");
	fill_lines(&page);
	AUTO_FREE struct spot *spots = NEW_ARRAY(struct spot, page.numbers.count);
	frame_tree_tally(annotation->frames, row_of_frame, &page, spots);
	annotation_add_rows(annotation, spots, page.numbers.count, add_line, &page);
}

void annotation_add_source(const struct annotation *annotation)
{
	for (uint32_t row = 0; row < annotation->profile->function_count; row++)
		if (annotation->function_of_row[row] == annotation->function)
			add_page(annotation, row);
}
