// What the two formats share.
#include "flamegraph/internal.h"

#include "base/text.h"
#include <ctype.h>

enum {
	HUE_KERNEL = 262,
	HUE_JIT = 135
};

int *flamegraph_hues(const struct flamegraph *graph, const struct call_weights *weights)
{
	static const int palette[] = {27, 204, 160, 345, 46, 88, 226, 315, 184, 8};
	const struct calltree *tree = graph->tree;
	SCOPED(text_table) modules = {0};
	AUTO_FREE uint32_t *module_of = NEW_ARRAY(uint32_t, tree->functions.count);
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, tree->functions.count);
	for (size_t i = 0; i < tree->functions.count; i++) {
		const struct call_function *function = &tree->functions.items[i];
		module_of[i] = text_table_add(&modules, function->language ? function->language
		                                        : function->module ? function->module
		                                                           : "");
		if (function->language || function->category == PC_CATEGORY_USER)
			amount_add(&amounts[module_of[i]], MAX(weights->function_total[i], 1));
	}
	// The module that covers most of the picture gets the color of flames.
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, amounts, modules.texts.count);
	AUTO_FREE int *module_hues = NEW_ARRAY(int, modules.texts.count);
	for (size_t i = 0; i < ranking.count; i++)
		module_hues[ranking.items[i].row] = palette[i ? 1 + (i - 1) % (COUNT_OF(palette) - 1) : 0];

	int *hues = NEW_ARRAY(int, tree->functions.count);
	for (size_t i = 0; i < tree->functions.count; i++) {
		const struct call_function *function = &tree->functions.items[i];
		uint32_t category = function->language ? PC_CATEGORY_USER : function->category;
		hues[i] = category == PC_CATEGORY_USER     ? module_hues[module_of[i]]
		          : category == PC_CATEGORY_KERNEL ? HUE_KERNEL
		          : category == PC_CATEGORY_JIT    ? HUE_JIT
		                                           : HUE_GREY;
	}
	return hues;
}

void markup_add(struct buffer *out, const char *text)
{
	SCOPED(buffer) printable = {0};
	text_add_printable(&printable, text);
	for (const char *at = buffer_text(&printable); *at;) {
		uint32_t character;
		size_t length = MAX(utf8_decode(at, &character), 1);
		if (character == '<' || character == '>' || character == '&')
			buffer_format(out, "&#%" PRIu32 ";", character);
		else if (character == 0xfffe || character == 0xffff) // XML forbids these in any spelling
			buffer_format(out, "\\u%" PRIx32, character);
		else
			buffer_add(out, at, length);
		at += length;
	}
}

const char *flamegraph_value_label(const struct flame_series *series)
{
	static const char *const labels[][2] = {
		{"alloc_space", "Bytes allocated"},
		{"alloc_objects", "Objects allocated"},
		{"inuse_space", "Bytes in use"},
		{"inuse_objects", "Objects in use"},
		{"peak_space", "Bytes at the peak"},
		{"contentions", "Contentions"},
		{"delay", "Delay"},
		{"delay_caused", "Delay caused"},
		{"goroutines", "Goroutines"},
	};
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (text_equal(series->measure->name, labels[i][0]))
			return labels[i][1];
	return measure_label(series->measure);
}

// Whoever gets the file has not seen the command line.
static void add_filter_note(const pc_host *host, struct text_table *notes)
{
	static const char *const lists[] = {"process", "thread", "label", "focus", "ignore"};
	static const char *const times[] = {"from", "to"};
	SCOPED(buffer) flags = {0};
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		AUTO_FREE char *key = text_format("filter.%s", lists[i]);
		for (size_t entry = 0; host->option_text(host, key, entry); entry++)
			buffer_format(&flags, " --%s %s", lists[i], host->option_text(host, key, entry));
	}
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		AUTO_FREE char *key = text_format("filter.%s", times[i]);
		if (host->option_number(host, key))
			buffer_format(&flags, " --%s %s", times[i], host->option_text(host, key, 0));
	}
	if (host->option_number(host, "filter.main_thread_only"))
		buffer_add_text(&flags, " --main-thread-only");
	AUTO_FREE char *note =
		text_format("Filtered: this holds only the samples kept by%s", buffer_text(&flags));
	if (flags.size)
		text_table_add(notes, note);
}

void flamegraph_notes(const struct flamegraph *graph, struct text_table *notes)
{
	add_filter_note(graph->host, notes);
	for (size_t i = 0; i < (graph->noise ? graph->series_count : 1); i++) {
		const pc_profile *profile = graph->series[i].mapping->profile;
		const char *side = !graph->noise ? "" : i == FLAME_BEFORE ? "Before: " : "After: ";
		for (uint32_t note = 0; note < profile->note_count; note++) {
			AUTO_FREE char *labelled = text_format("%s%s", side, profile->notes[note]);
			text_table_add(notes, labelled);
		}
	}
}

static bool has_extension(const char *path, const char *extension)
{
	AUTO_FREE char *name = text_copy(path);
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (text_ends_with(name, ".gz"))
		*strrchr(name, '.') = '\0';
	return text_ends_with(name, extension);
}

bool flamegraph_can_write(const char *path)
{
	return has_extension(path, ".svg") || has_extension(path, ".html");
}

bool flamegraph_is_page(const char *path)
{
	return !has_extension(path, ".svg");
}

void flamegraph_write(const struct flamegraph *graph, pc_writer *writer)
{
	if (flamegraph_is_page(writer->path))
		flamegraph_write_html(graph, writer);
	else
		flamegraph_write_svg(graph, writer);
}
