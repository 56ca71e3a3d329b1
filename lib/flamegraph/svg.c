// The image. It is whole without its script, which only adds zoom and search, so it can be embedded
// wherever scripts do not run. Browsers slow down with each element, which bounds its size.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/functions.h"
#include <math.h>

enum {
	WIDTH = 1200,
	MARGIN = 12,
	ROW_HEIGHT = 18,
	CHARACTER_WIDTH = 7, // of the monospace font, rounded up
	HEADING_HEIGHT = 40,
	FOOTER_HEIGHT = 12,
	HEADING_COLUMNS = 110,
	NOTE_COLUMNS = 160,
	DATA_COLUMNS = 1 << 20, // libxml2 refuses a text of more than 10 MB
	MAX_BOXES = 12000,
	MAX_DEPTH = 1000,
};

struct image {
	const struct flamegraph *graph;
	const struct flame_series *shown;
	struct call_weights weights;
	struct call_weights before, gone; // of a differential graph
	double whole;                     // what the image's width stands for
	int *hues;
	uint32_t depth;
	size_t omitted_count;
	struct buffer boxes, notes;
	unsigned note_lines;
};

// A tree of boxes. A differential graph has a second one to the right, for the code that is gone.
struct panel {
	const char *name;
	const struct call_weights *weights;
	double scale, start;
};

static void image_deinit(struct image *image)
{
	call_weights_deinit(&image->weights);
	call_weights_deinit(&image->before);
	call_weights_deinit(&image->gone);
	free(image->hues);
	buffer_deinit(&image->boxes);
	buffer_deinit(&image->notes);
}

// Boxes that weigh no more than this are left out.
static int64_t choose_cutoff(const struct calltree *tree, const struct call_weights *weights, size_t most)
{
	AUTO_FREE int64_t *totals = NEW_ARRAY(int64_t, tree->nodes.count);
	for (size_t i = 0; i < tree->nodes.count; i++)
		totals[i] = tree->nodes.items[i].depth <= MAX_DEPTH ? weights->node_total[i] : 0;
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, totals, tree->nodes.count);
	// Whatever the count, a box that has room for a name is drawn.
	return ranking.count > most ? MAX(MIN(ranking.items[most].amount, weights->sum / 50), 0) : 0;
}

static void add_amount(struct buffer *out, const struct image *image, int64_t amount, int64_t sum)
{
	buffer_format(out, "%s, %.2f%%", amount_format(image->shown->measure->unit, (double)amount).text,
	              percent_of((double)amount, (double)sum));
}

static void add_change_color(struct buffer *fill, double before, double after)
{
	double strength = MIN(2 * fabs(after - before) / MAX(fabs(before), fabs(after)), 1);
	buffer_format(fill, "hsl(%d,85%%,%.0f%%)", after > before ? 6 : 212, 86 - 22 * strength);
}

// These add the box's figures to its description, and its color to `fill` unless it is grey.

static void describe_plain(struct image *image, uint32_t node, struct buffer *fill)
{
	const struct calltree *tree = image->graph->tree;
	add_amount(&image->boxes, image, image->weights.node_total[node], image->weights.sum);
	if (node == CALL_ROOT || image->hues[tree->nodes.items[node].function] == HUE_GREY)
		return;
	uint64_t hash = hash_text(0, calltree_function(tree, node)->name);
	int hue = image->hues[tree->nodes.items[node].function] + (int)(hash % 15) - 7;
	int saturation = hue < 60 ? 88 : hue > 195 && hue < 240 ? 72 : 48; // greens and pinks glare sooner
	buffer_format(fill, "hsl(%d,%d%%,%d%%)", hue, saturation, 70 + (int)(hash >> 8 & 7));
}

static void describe_change(struct image *image, uint32_t node, struct buffer *fill)
{
	const struct flamegraph *graph = image->graph;
	double before = (double)image->before.node_total[node] * graph->series[FLAME_BEFORE].scale;
	double after = (double)image->weights.node_total[node];
	add_amount(&image->boxes, image, image->weights.node_total[node], image->weights.sum);
	buffer_add_text(&image->boxes, "; was ");
	add_amount(&image->boxes, image, image->before.node_total[node], image->before.sum);
	if (noise_is_exceeded(graph->noise, before, after))
		add_change_color(fill, before, after);
	else
		buffer_add_text(&image->boxes, " (within noise)");
}

static void describe_gone(struct image *image, uint32_t node, struct buffer *fill)
{
	if (image->weights.node_total[node] || node == CALL_ROOT) {
		buffer_add_text(&image->boxes, "what is gone below it was ");
		add_amount(&image->boxes, image, image->gone.node_total[node], image->before.sum);
	} else {
		describe_change(image, node, fill);
	}
}

static void add_origin(struct buffer *out, const struct call_function *function)
{
	const char *origin = function->language ? language_label(function->language) : function->module;
	if (origin) {
		buffer_add_text(out, ", in ");
		markup_add(out, origin);
	}
}

static void add_box(struct image *image, const struct panel *panel, uint32_t node, double start)
{
	const struct call_node *row = &image->graph->tree->nodes.items[node];
	struct call_function function = node == CALL_ROOT ? (struct call_function){panel->name}
	                                                  : *calltree_function(image->graph->tree, node);
	double share = MIN((double)panel->weights->node_total[node] * panel->scale / image->whole, 1);
	double x = MARGIN + (WIDTH - 2 * MARGIN) * start / image->whole, width = (WIDTH - 2 * MARGIN) * share;

	struct buffer *out = &image->boxes;
	buffer_format(out, "<g data-at=\"%.9f %.9f %" PRIu32 " %" PRId64 "\"><title>", start / image->whole,
	              share, row->depth, node == CALL_ROOT ? -1 : (int64_t)row->function);
	markup_add(out, function.name);
	buffer_add_char(out, '\n');
	SCOPED(buffer) fill = {0};
	if (panel->weights == &image->gone)
		describe_gone(image, node, &fill);
	else if (image->graph->noise)
		describe_change(image, node, &fill);
	else
		describe_plain(image, node, &fill);
	add_origin(out, &function);
	uint32_t y = row->depth * ROW_HEIGHT;
	buffer_format(out,
	              "</title><rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
	              "fill=\"%s\"/><text x=\"%.2f\" y=\"%" PRIu32 "\">",
	              x, y, width - MIN(width / 4, 0.7), ROW_HEIGHT - 1, fill.size ? fill.data : "#d5d8de", x + 4,
	              y + 13);
	SCOPED(name_forms) forms;
	name_forms_init(&forms, &function);
	SCOPED(buffer) label = {0};
	name_add_fitted(&label, &forms, (size_t)MAX((width - 6) / CHARACTER_WIDTH, 0));
	markup_add(out, buffer_text(&label));
	buffer_add_text(out, "</text></g>\n");
	image->depth = MAX(image->depth, row->depth);
}

static void add_panel(struct image *image, const struct panel *panel, size_t most_boxes)
{
	struct calltree *tree = image->graph->tree;
	calltree_sort(tree, panel->weights->node_total);
	int64_t cutoff = choose_cutoff(tree, panel->weights, most_boxes);
	double starts[MAX_DEPTH + 2] = {panel->start}; // by depth: where the next box begins
	for (uint32_t node = CALL_ROOT; node != NO_ROW;) {
		uint32_t depth = tree->nodes.items[node].depth;
		int64_t total = panel->weights->node_total[node];
		if (total <= cutoff || depth > MAX_DEPTH || panel->weights->sum <= 0) {
			image->omitted_count += total != 0;
			node = calltree_skip(tree, node);
			continue;
		}
		add_box(image, panel, node, starts[depth]);
		starts[depth + 1] = starts[depth];
		starts[depth] += (double)total * panel->scale;
		node = calltree_next(tree, node);
	}
}

static void add_panels(struct image *image)
{
	const struct flamegraph *graph = image->graph;
	const struct flame_series *before = &graph->series[FLAME_BEFORE];
	double gone_start = (double)MAX(image->weights.sum, 0);
	image->whole = gone_start;
	if (graph->noise) {
		AUTO_FREE int64_t *gone = flamegraph_gone_amounts(graph);
		call_weights_init(&image->before, graph->tree, before->mapping, before->measure->amounts);
		call_weights_init(&image->gone, graph->tree, before->mapping, gone);
	}
	if (image->gone.sum > 0) {
		gone_start *= 1.01; // a gap
		image->whole = gone_start + (double)image->gone.sum * before->scale;
	}
	add_panel(image, &(struct panel){"all", &image->weights, 1, 0}, MAX_BOXES);
	if (image->gone.sum > 0)
		add_panel(image, &(struct panel){"gone", &image->gone, before->scale, gone_start}, MAX_BOXES / 4);
}

// The script joins the lines of a note again, to wrap them at the window's width.
static void add_note(struct image *image, const char *style, const char *text)
{
	buffer_format(&image->notes, "<g class=\"%s\">", style);
	while (*text) {
		size_t size = columns_prefix_size(text, NOTE_COLUMNS), word_end = size;
		while (text[size] && word_end && text[word_end] != ' ')
			word_end--;
		AUTO_FREE char *line = text_copy_n(text, word_end ? word_end : size);
		buffer_format(&image->notes, "<text x=\"%d\" y=\"%u\">", MARGIN,
		              HEADING_HEIGHT + image->note_lines++ * ROW_HEIGHT + 7);
		markup_add(&image->notes, line);
		buffer_add_text(&image->notes, "</text>");
		text += strlen(line);
	}
	buffer_add_text(&image->notes, "</g>\n");
}

static void add_total(struct image *image)
{
	const struct flamegraph *graph = image->graph;
	const pc_value_column *measure = image->shown->measure;
	const pc_value_column *waits = measure_find(image->shown->mapping->profile, PC_VALUE_OFF_CPU);
	SCOPED(buffer) line = {0};
	buffer_format(&line, "%s: %s", flamegraph_value_label(image->shown),
	              amount_format(measure->unit, (double)measure->total).text);
	if (graph->noise)
		buffer_format(&line,
		              ", was %s. Widths are from after; red grew%s, blue shrank, grey is within noise.%s",
		              amount_format(measure->unit, (double)image->before.sum).text,
		              graph->is_by_share ? " as a share of the whole" : "",
		              image->gone.sum > 0 ? " On the right is the code that is gone." : "");
	else if (waits && waits->total && waits != measure)
		buffer_format(&line, ". --value off_cpu draws the %s spent waiting.",
		              amount_format(waits->unit, (double)waits->total).text);
	add_note(image, "quiet", buffer_text(&line));
}

static void add_notes(struct image *image)
{
	add_total(image);
	SCOPED(text_table) notes = {0};
	flamegraph_notes(image->graph, &notes);
	vec_each (note, &notes.texts)
		add_note(image, "note", *note);
	if (image->omitted_count) {
		AUTO_FREE char *note = text_format("Not drawn: %s of the narrowest or deepest branches. A search "
		                                   "counts them, and the .html report shows them.",
		                                   amount_format("count", (double)image->omitted_count).text);
		add_note(image, "note", note);
	}
}

// The whole tree, so that a search also counts what is not drawn.
static void write_data(const struct image *image, pc_writer *writer)
{
	AUTO_FREE uint32_t *positions = data_node_positions(image->graph->tree);
	SCOPED(json_writer) json = {0};
	json_begin_object(&json);
	data_write_tree(&json, image->graph->tree, image->hues);
	data_write_rows(&json, image->shown, image->shown->measure->amounts, &(struct row_keys){positions});
	json_end_object(&json);
	for (const char *at = buffer_text(&json.pending); *at;) {
		AUTO_FREE char *piece = text_copy_n(at, columns_prefix_size(at, DATA_COLUMNS));
		SCOPED(buffer) markup = {0};
		markup_add(&markup, piece);
		writer->print(writer, "<metadata>%s</metadata>\n", buffer_text(&markup));
		at += strlen(piece);
	}
}

void flamegraph_write_svg(const struct flamegraph *graph, pc_writer *writer)
{
	SCOPED(image) image = {graph, &graph->series[graph->shown]};
	call_weights_init(&image.weights, graph->tree, image.shown->mapping, image.shown->measure->amounts);
	image.hues = flamegraph_hues(graph, &image.weights);
	add_panels(&image);
	add_notes(&image);

	unsigned top = HEADING_HEIGHT + image.note_lines * ROW_HEIGHT + 4;
	unsigned height = top + (image.depth + 1) * ROW_HEIGHT + FOOTER_HEIGHT;
	SCOPED(buffer) title = {0};
	SCOPED(buffer) heading = {0};
	columns_add_cut(&title, graph->title, HEADING_COLUMNS);
	markup_add(&heading, buffer_text(&title));
	writer->print(writer,
	              "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
	              "<style><![CDATA[\n%s]]></style>\n<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
	              "<g id=\"about\"><text class=\"heading\" x=\"%d\" y=\"27\">%s</text>\n%s</g>\n"
	              "<g id=\"boxes\" transform=\"translate(0 %u)\">\n",
	              WIDTH, height, asset_image_css, MARGIN, buffer_text(&heading), buffer_text(&image.notes),
	              top);
	writer->write(writer, buffer_text(&image.boxes), image.boxes.size);
	writer->print(writer, "</g>\n");
	write_data(&image, writer);
	writer->print(writer, "<script><![CDATA[\n\"use strict\";\n%s]]></script>\n</svg>\n", asset_image_js);
}
