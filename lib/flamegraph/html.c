// The page: assets/page.html, with the tree as JSON in columns. assets/model.js reads it.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "json/writer.h"

static void write_printable(struct json_writer *json, const char *text)
{
	SCOPED(buffer) printable = {0};
	text_add_printable(&printable, text);
	json_text(json, buffer_text(&printable));
}

static void write_texts(struct json_writer *json, const struct text_table *table)
{
	json_begin_array(json);
	vec_each (text, &table->texts)
		write_printable(json, *text);
	json_end_array(json);
}

static void write_functions(struct json_writer *json, const struct flamegraph *graph)
{
	const struct flame_series *shown = &graph->series[graph->shown];
	SCOPED(call_weights) weights = {0};
	call_weights_init(&weights, graph->tree, shown->mapping, shown->measure->amounts);
	AUTO_FREE int *hues = flamegraph_hues(graph, &weights);
	SCOPED(text_table) places = {0};
	json_begin_array(json_key(json, "functions"));
	vec_each (function, &graph->tree->functions) {
		json_begin_array(json);
		write_printable(json, function->name);
		json_integer(json, text_table_add(&places, function->module ? function->module : ""));
		json_integer(json, text_table_add(&places, function->file ? function->file : ""));
		json_integer(json, function->line);
		json_integer(json, hues[function - graph->tree->functions.items]);
		json_end_array(json);
	}
	json_end_array(json);
	write_texts(json_key(json, "places"), &places);
}

// Nodes come depth first, each as its function's row. -N leaves N nodes, so most need just one number.
static void write_nodes(struct json_writer *json, const struct calltree *tree)
{
	json_integer(json_key(json, "nodeCount"), (int64_t)tree->nodes.count);
	json_begin_array(json_key(json, "nodes"));
	int64_t depth = 0;
	for (uint32_t row = CALL_ROOT; (row = calltree_next(tree, row)) != NO_ROW;) {
		const struct call_node *node = &tree->nodes.items[row];
		if (node->depth <= depth)
			json_integer(json, node->depth - depth - 1);
		json_integer(json, node->function);
		depth = node->depth;
	}
	json_end_array(json);
}

static void write_series(struct json_writer *json, const struct flamegraph *graph,
                         const struct flame_series *series)
{
	SCOPED(call_leaves) leaves = {0};
	call_leaves_init(&leaves, graph->tree, series->mapping, series->measure->amounts, !graph->noise);
	json_begin_object(json);
	json_text(json_key(json, "name"), series->measure->name);
	write_printable(json_key(json, "label"), series->label);
	json_text(json_key(json, "unit"), series->measure->unit);
	json_real(json_key(json, "scale"), series->scale);
	json_begin_array(json_key(json, "leaves"));
	vec_each (leaf, &leaves) {
		json_integer(json, leaf->position);
		json_integer(json, leaf->thread);
		json_integer(json, leaf->amount);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_about(struct json_writer *json, const pc_profile *profile)
{
	json_integer(json_key(json, "startMs"), (int64_t)(profile->unix_time_ns / NS_PER_MS));
	json_real(json_key(json, "durationNs"), (double)profile->duration_ns);
	json_real(json_key(json, "lost"), (double)profile->lost_count);
	json_begin_array(json_key(json, "metadata"));
	for (uint32_t i = 0; i < profile->metadata_count; i++) {
		json_begin_array(json);
		write_printable(json, profile->metadata[i].key);
		write_printable(json, profile->metadata[i].value);
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json_key(json, "threads"));
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		SCOPED(buffer) label = {0};
		thread_add_label(&label, profile, i);
		write_printable(json, buffer_text(&label));
	}
	json_end_array(json);
}

static void write_data(const struct flamegraph *graph, pc_writer *writer)
{
	SCOPED(json_writer) json = {.file = writer, .for_html = true};
	json_begin_object(&json);
	SCOPED(text_table) notes = {0};
	flamegraph_notes(graph, &notes);
	write_texts(json_key(&json, "notes"), &notes);
	if (graph->noise) {
		json_begin_object(json_key(&json, "noise"));
		json_real(json_key(&json, "beforeUnit"), graph->noise->before_unit);
		json_real(json_key(&json, "afterUnit"), graph->noise->after_unit);
		json_real(json_key(&json, "threshold"), graph->noise->threshold);
		json_end_object(&json);
	} else {
		write_about(&json, graph->series[0].mapping->profile);
	}
	write_functions(&json, graph);
	write_nodes(&json, graph->tree);
	json_integer(json_key(&json, "shown"), (int64_t)graph->shown);
	json_begin_array(json_key(&json, "series"));
	for (size_t i = 0; i < graph->series_count; i++)
		write_series(&json, graph, &graph->series[i]);
	json_end_array(&json);
	json_end_object(&json);
}

void flamegraph_write_html(const struct flamegraph *graph, pc_writer *writer)
{
	SCOPED(buffer) title = {0};
	markup_add(&title, graph->title);
	const char *at = asset_page_html;
	for (const char *slot; (slot = strstr(at, "{{")); at = strstr(slot, "}}") + 2) {
		writer->write(writer, at, (size_t)(slot - at));
		if (text_starts_with(slot, "{{title}}"))
			writer->write(writer, buffer_text(&title), title.size);
		else if (text_starts_with(slot, "{{style}}"))
			writer->print(writer, "%s", asset_page_css);
		else if (text_starts_with(slot, "{{data}}"))
			write_data(graph, writer);
		else
			writer->print(writer, "%s%s%s%s%s", asset_names_js, asset_model_js, asset_graph_js,
			              asset_panels_js, asset_page_js);
	}
	writer->write(writer, at, strlen(at));
}
