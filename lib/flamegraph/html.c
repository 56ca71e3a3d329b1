// The page: assets/page.html, with the profile as JSON. assets/data.js describes that.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/owners.h"

static void write_labels(struct json_writer *json, pc_label_set_row set)
{
	json_begin_array(json);
	for (uint64_t i = 0; i < set.label_count; i++) {
		const pc_label *label = &set.labels[i];
		SCOPED(buffer) text = {0};
		if (label->text)
			buffer_format(&text, "%s=%s", label->key, label->text);
		else
			buffer_format(&text, "%s=%" PRId64, label->key, label->number);
		if (!label->text && label->unit && *label->unit && !text_equal(label->unit, label->key))
			buffer_format(&text, " %s", label->unit);
		data_write_text(json, buffer_text(&text));
	}
	json_end_array(json);
}

static void write_processes(struct json_writer *json, const pc_profile *profile)
{
	json_begin_array(json_key(json, "processes"));
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const pc_process_row *process = &profile->processes[i];
		AUTO_FREE char *name = text_format("%s (%" PRIu64 ")", process->name, process->pid);
		SCOPED(buffer) program = {0};
		owners_add_program_name(&program, process->name);
		json_begin_object(json);
		data_write_text(json_key(json, "name"), name);
		data_write_text(json_key(json, "program"), buffer_text(&program));
		write_labels(json_key(json, "labels"), pc_process_labels(profile, i));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_threads(struct json_writer *json, const pc_profile *profile)
{
	json_begin_array(json_key(json, "threads"));
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		SCOPED(buffer) name = {0};
		thread_add_label(&name, profile, i);
		json_begin_object(json);
		data_write_text(json_key(json, "name"), buffer_text(&name));
		json_integer(json_key(json, "process"), profile->threads[i].process);
		json_end_object(json);
	}
	json_end_array(json);
}

// A context is a thread and a set of labels. Returns each sample's, which the caller frees.
static uint32_t *write_contexts(struct json_writer *json, const pc_profile *profile)
{
	json_begin_array(json_key(json, "labelSets"));
	for (uint32_t i = 0; i < profile->label_set_count; i++)
		write_labels(json, profile->label_sets[i]);
	json_end_array(json);

	uint32_t *contexts = NEW_ARRAY(uint32_t, profile->sample_count), count = 0;
	SCOPED(map) known = {0}; // plus one
	json_begin_array(json_key(json, "contexts"));
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		struct map_slot *slot = map_insert(&known, (uint64_t)sample->thread << 32 | sample->label_set);
		if (!slot->number) {
			slot->number = ++count;
			json_begin_array(json);
			json_integer(json, sample->thread);
			json_integer(json, sample->label_set == PC_NO_ROW ? -1 : (int64_t)sample->label_set);
			json_end_array(json);
		}
		contexts[i] = (uint32_t)slot->number - 1;
	}
	json_end_array(json);
	return contexts;
}

static void write_about(struct json_writer *json, const pc_profile *profile)
{
	json_integer(json_key(json, "startMs"), (int64_t)(profile->unix_time_ns / NS_PER_MS));
	json_real(json_key(json, "durationNs"), (double)profile->duration_ns);
	json_real(json_key(json, "lost"), (double)profile->lost_count);
	json_begin_array(json_key(json, "metadata"));
	for (uint32_t i = 0; i < profile->metadata_count; i++) {
		json_begin_array(json);
		data_write_text(json, profile->metadata[i].key);
		data_write_text(json, profile->metadata[i].value);
		json_end_array(json);
	}
	json_end_array(json);
}

// Leaves the object open for the rows.
static void begin_series(struct json_writer *json, const struct flame_series *series, const char *name)
{
	json_begin_object(json);
	data_write_text(json_key(json, "name"), name);
	data_write_text(json_key(json, "label"), flamegraph_value_label(series));
	data_write_text(json_key(json, "unit"), series->measure->unit);
	json_real(json_key(json, "scale"), series->scale);
	json_bool(json_key(json, "isLevel"), measure_is_level(series->mapping->profile, series->measure));
}

static void write_profile(struct json_writer *json, const struct flamegraph *graph, const uint32_t *positions)
{
	const pc_profile *profile = graph->series[0].mapping->profile;
	write_about(json, profile);
	write_processes(json, profile);
	write_threads(json, profile);
	AUTO_FREE uint32_t *contexts = write_contexts(json, profile);
	if (graph->embeds_sources)
		data_write_sources(json, graph);
	struct row_keys keys = {positions, graph->embeds_sources, contexts};
	for (size_t i = 0; i < graph->series_count; i++) {
		uint64_t slice_ns = rows_choose_slice(&graph->series[i], keys);
		keys.slice_ns = MAX(keys.slice_ns, slice_ns);
	}
	json_real(json_key(json, "sliceNs"), (double)keys.slice_ns);
	json_real(json_key(json, "endNs"), (double)rows_end_ns(profile));
	json_begin_array(json_key(json, "series"));
	for (const struct flame_series *series = graph->series; series < graph->series + graph->series_count;
	     series++) {
		begin_series(json, series, series->measure->name);
		AUTO_FREE uint32_t *waits = data_write_waits(json, series);
		keys.wait_of_sample = waits;
		data_write_rows(json, series, series->measure->amounts, &keys);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_comparison(struct json_writer *json, const struct flamegraph *graph,
                             const uint32_t *positions)
{
	json_begin_object(json_key(json, "comparison"));
	json_real(json_key(json, "beforeUnit"), graph->noise->before_unit);
	json_real(json_key(json, "afterUnit"), graph->noise->after_unit);
	json_real(json_key(json, "threshold"), graph->noise->threshold);
	json_bool(json_key(json, "isByShare"), graph->is_by_share);
	json_end_object(json);

	const struct flame_series *before = &graph->series[FLAME_BEFORE], *after = &graph->series[FLAME_AFTER];
	AUTO_FREE int64_t *gone = flamegraph_gone_amounts(graph);
	const struct {
		const char *name;
		const struct flame_series *series;
		const int64_t *amounts;
	} parts[] = {{"before", before, before->measure->amounts},
	             {"after", after, after->measure->amounts},
	             {"gone", before, gone}};
	json_begin_array(json_key(json, "series"));
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		begin_series(json, parts[i].series, parts[i].name);
		data_write_rows(json, parts[i].series, parts[i].amounts, &(struct row_keys){positions});
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_data(const struct flamegraph *graph, pc_writer *writer)
{
	const struct flame_series *shown = &graph->series[graph->shown];
	SCOPED(call_weights) weights = {0};
	call_weights_init(&weights, graph->tree, shown->mapping, shown->measure->amounts);
	AUTO_FREE int *hues = flamegraph_hues(graph, &weights);
	AUTO_FREE uint32_t *positions = data_node_positions(graph->tree);
	SCOPED(text_table) notes = {0};
	flamegraph_notes(graph, &notes);

	SCOPED(json_writer) json = {.file = writer, .for_html = true};
	json_begin_object(&json);
	data_write_texts(json_key(&json, "notes"), &notes);
	data_write_tree(&json, graph->tree, hues);
	json_integer(json_key(&json, "shown"), (int64_t)graph->shown);
	if (graph->noise)
		write_comparison(&json, graph, positions);
	else
		write_profile(&json, graph, positions);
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
			writer->print(writer, "%s", asset_page_js);
	}
	writer->write(writer, at, strlen(at));
}
