// The image. It is whole without its script, which only adds zoom and search, so it can be embedded
// wherever scripts do not run. Browsers slow down with each element, which bounds its size.
#include "flamegraph/internal.h"

#include "base/text.h"
#include <math.h>

enum {
	WIDTH = 1200,
	MARGIN = 12,
	ROW_HEIGHT = 18,
	CHARACTER_WIDTH = 7, // of the monospace font, rounded up
	HEADING_HEIGHT = 64,
	FOOTER_HEIGHT = 34,
	NOTE_COLUMNS = 160,
	MAX_BOXES = 12000,
	MAX_DEPTH = 1000,
};

struct image {
	const struct flamegraph *graph;
	const struct flame_series *shown;
	struct call_weights weights, other; // other: the series not shown, in a differential graph
	int *hues;
	int64_t cutoff; // boxes that weigh no more than this are left out
	uint32_t depth;
	size_t omitted_count;
	struct buffer boxes, notes;
	unsigned note_lines;
};

static void image_deinit(struct image *image)
{
	call_weights_deinit(&image->weights);
	call_weights_deinit(&image->other);
	free(image->hues);
	buffer_deinit(&image->boxes);
	buffer_deinit(&image->notes);
}

static int64_t choose_cutoff(const struct image *image)
{
	const struct calltree *tree = image->graph->tree;
	AUTO_FREE int64_t *totals = NEW_ARRAY(int64_t, tree->nodes.count);
	for (size_t i = 0; i < tree->nodes.count; i++)
		totals[i] = tree->nodes.items[i].depth <= MAX_DEPTH ? image->weights.node_total[i] : 0;
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, totals, tree->nodes.count);
	// Whatever the count, a box that has room for a name is drawn.
	return ranking.count > MAX_BOXES ? MAX(MIN(ranking.items[MAX_BOXES].amount, image->weights.sum / 50), 0)
	                                 : 0;
}

// How many bytes the first `count` characters take.
static size_t prefix_size(const char *text, size_t count)
{
	size_t size = 0;
	for (uint32_t character; text[size] && count; count--)
		size += MAX(utf8_decode(text + size, &character), 1);
	return size;
}

static void add_label(struct buffer *out, const char *name, double width)
{
	SCOPED(buffer) label = {0};
	text_add_printable(&label, name);
	size_t room = (size_t)MAX((width - 6) / CHARACTER_WIDTH, 0);
	if (room < 3)
		return;
	if (prefix_size(buffer_text(&label), room) < label.size) {
		buffer_cut(&label, prefix_size(label.data, room - 1));
		utf8_add(&label, 0x2026);
	}
	markup_add(out, buffer_text(&label));
}

// Adds the change to the box's description, and its color to `fill`.
static void describe_change(struct image *image, uint32_t node, struct buffer *fill)
{
	const struct flamegraph *graph = image->graph;
	double before = (double)image->other.node_total[node] * graph->series[0].scale;
	double after = (double)image->weights.node_total[node] * graph->series[1].scale;
	bool is_real = noise_is_exceeded(graph->noise, before, after);
	buffer_format(&image->boxes, ", was %s%s", amount_format(image->shown->measure->unit, before).text,
	              is_real ? "" : " (within noise)");
	double strength = MIN(2 * fabs(after - before) / MAX(fabs(before), fabs(after)), 1);
	if (is_real)
		buffer_format(fill, "hsl(%d,85%%,%.0f%%)", after > before ? 6 : 212, 86 - 22 * strength);
}

static void add_box(struct image *image, uint32_t node, double start)
{
	const struct calltree *tree = image->graph->tree;
	const struct call_node *row = &tree->nodes.items[node];
	const char *name = node == CALL_ROOT ? "all" : calltree_function(tree, node)->name;
	const char *module = node == CALL_ROOT ? NULL : calltree_function(tree, node)->module;
	double total = (double)image->weights.node_total[node], sum = (double)image->weights.sum;
	double x = MARGIN + (WIDTH - 2 * MARGIN) * start / sum;
	double width = (WIDTH - 2 * MARGIN) * MIN(total / sum, 1);

	struct buffer *out = &image->boxes;
	buffer_format(out, "<g data-at=\"%.9f %.9f %" PRIu32 "\"><title>", start / sum, total / sum, row->depth);
	markup_add(out, name);
	buffer_format(out, "\n%s, %.2f%%", amount_format(image->shown->measure->unit, total).text,
	              percent_of(total, sum));
	SCOPED(buffer) fill = {0};
	if (image->graph->noise) {
		describe_change(image, node, &fill);
	} else if (node != CALL_ROOT && image->hues[row->function] != HUE_GREY) {
		uint64_t hash = hash_text(0, name);
		int hue = image->hues[row->function] + (int)(hash % 15) - 7;
		int saturation = hue < 60 ? 88 : hue > 195 && hue < 240 ? 72 : 48; // greens and pinks glare sooner
		buffer_format(&fill, "hsl(%d,%d%%,%d%%)", hue, saturation, 70 + (int)(hash >> 8 & 7));
	}
	if (module) {
		buffer_add_text(out, ", in ");
		markup_add(out, module);
	}
	uint32_t y = row->depth * ROW_HEIGHT;
	buffer_format(out,
	              "</title><rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
	              "fill=\"%s\"/><text x=\"%.2f\" y=\"%" PRIu32 "\">",
	              x, y, width - MIN(width / 4, 0.7), ROW_HEIGHT - 1, fill.size ? fill.data : "#d5d8de", x + 4,
	              y + 13);
	add_label(out, name, width);
	buffer_add_text(out, "</text></g>\n");
	image->depth = MAX(image->depth, row->depth);
}

static void add_boxes(struct image *image)
{
	const struct calltree *tree = image->graph->tree;
	double starts[MAX_DEPTH + 2] = {0}; // by depth: where the next box begins
	for (uint32_t node = CALL_ROOT; node != NO_ROW;) {
		uint32_t depth = tree->nodes.items[node].depth;
		int64_t total = image->weights.node_total[node];
		if (total <= image->cutoff || depth > MAX_DEPTH || image->weights.sum <= 0) {
			image->omitted_count += total != 0;
			node = calltree_skip(tree, node);
			continue;
		}
		add_box(image, node, starts[depth]);
		starts[depth + 1] = starts[depth];
		starts[depth] += (double)total;
		node = calltree_next(tree, node);
	}
}

static void add_note(struct image *image, const char *text)
{
	while (*text) {
		size_t size = prefix_size(text, NOTE_COLUMNS), word_end = size;
		while (text[size] && word_end && text[word_end] != ' ')
			word_end--;
		AUTO_FREE char *line = text_copy_n(text, word_end ? word_end : size);
		buffer_format(&image->notes, "<text class=\"note\" x=\"%d\" y=\"%u\">", MARGIN,
		              HEADING_HEIGHT + image->note_lines++ * ROW_HEIGHT + 2);
		markup_add(&image->notes, line);
		buffer_add_text(&image->notes, "</text>\n");
		text += strlen(line);
	}
}

static void add_notes(struct image *image)
{
	SCOPED(text_table) notes = {0};
	flamegraph_notes(image->graph, &notes);
	vec_each (note, &notes.texts)
		add_note(image, *note);
	if (image->omitted_count) {
		AUTO_FREE char *note = text_format("Not drawn and not searched: %s of the narrowest or deepest "
		                                   "branches. The .html report has them all.",
		                                   amount_format("count", (double)image->omitted_count).text);
		add_note(image, note);
	}
}

static void add_heading(struct buffer *out, const struct image *image)
{
	const pc_value_column *measure = image->shown->measure;
	buffer_format(out, "<text id=\"heading\" x=\"%d\" y=\"27\">", MARGIN);
	add_label(out, image->graph->title, WIDTH * 0.45);
	buffer_format(out, "</text>\n<text class=\"quiet\" x=\"%d\" y=\"47\">", MARGIN);
	markup_add(out, measure_label(measure));
	buffer_format(out, ": %s", amount_format(measure->unit, (double)measure->total).text);
	const pc_value_column *waits = measure_find(image->shown->mapping->profile, PC_VALUE_OFF_CPU);
	if (image->graph->noise)
		buffer_add_text(out, ". Widths are from after; red grew, blue shrank, grey is within noise.");
	else if (waits && waits->total && waits != measure)
		buffer_format(out, ". --value off_cpu draws the %s spent waiting.",
		              amount_format(waits->unit, (double)waits->total).text);
	buffer_add_text(out, "</text>\n");
}

void flamegraph_write_svg(const struct flamegraph *graph, pc_writer *writer)
{
	SCOPED(image) image = {graph, &graph->series[graph->shown]};
	call_weights_init(&image.weights, graph->tree, image.shown->mapping, image.shown->measure->amounts);
	if (graph->noise)
		call_weights_init(&image.other, graph->tree, graph->series[0].mapping,
		                  graph->series[0].measure->amounts);
	calltree_sort(graph->tree, image.weights.node_total);
	image.hues = flamegraph_hues(graph, &image.weights);
	image.cutoff = choose_cutoff(&image);
	add_boxes(&image);
	add_notes(&image);

	unsigned top = HEADING_HEIGHT + image.note_lines * ROW_HEIGHT;
	unsigned height = top + (image.depth + 1) * ROW_HEIGHT + FOOTER_HEIGHT;
	SCOPED(buffer) heading = {0};
	add_heading(&heading, &image);
	writer->print(writer,
	              "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
	              "<style><![CDATA[\n%s]]></style>\n<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
	              "%s%s<g id=\"boxes\" transform=\"translate(0 %u)\">\n",
	              WIDTH, height, asset_image_css, heading.data, buffer_text(&image.notes), top);
	writer->write(writer, buffer_text(&image.boxes), image.boxes.size);
	writer->print(writer,
	              "</g>\n<text id=\"details\" x=\"%d\" y=\"%u\"/>\n"
	              "<script><![CDATA[\n%s%s]]></script>\n</svg>\n",
	              MARGIN, height - 12, asset_names_js, asset_image_js);
}
