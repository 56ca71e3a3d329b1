#include "flamegraph/flamegraph.h"
#include <profcore/profcore.h>

static bool write_flamegraph(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	const pc_value_column *shown = measure_choose(self, profile, error);
	if (!shown)
		return false;
	SCOPED(calltree) tree = {0};
	SCOPED(call_mapping) mapping = {0};
	calltree_add(&tree, profile, NULL, &mapping);

	AUTO_FREE struct flame_series *series = NEW_ARRAY(struct flame_series, profile->value_count);
	struct flamegraph graph = {.title = profile->title, .tree = &tree, .series = series};
	for (uint32_t i = 0; i < profile->value_count; i++) {
		const pc_value_column *measure = &profile->values[i];
		if (measure == shown)
			graph.shown = graph.series_count;
		if (measure == shown || measure->total)
			series[graph.series_count++] =
				(struct flame_series){measure_label(measure), &mapping, measure, 1};
	}
	flamegraph_write(&graph, writer);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {MEASURE_OPTION};
	static const pc_output output = {.size = sizeof output, .write = write_flamegraph};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-flamegraph",
		.summary = "Writes a flame graph as an SVG, or a whole report in one HTML file",
		.interfaces = interfaces,
		.extensions = FLAMEGRAPH_EXTENSIONS,
		PC_OPTIONS(options),
	};
	return &plugin;
}
