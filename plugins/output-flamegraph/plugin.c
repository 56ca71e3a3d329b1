#include "flamegraph/flamegraph.h"
#include "listing/source.h"
#include <profcore/profcore.h>

static bool write_flamegraph(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	const pc_host *host = self;
	const pc_value_column *shown = measure_choose(host, profile, error);
	if (!shown)
		return false;
	SCOPED(calltree) tree = {0};
	SCOPED(call_mapping) mapping = {0};
	calltree_add(&tree, profile, NULL, &mapping);

	AUTO_FREE struct flame_series *series = NEW_ARRAY(struct flame_series, profile->value_count);
	struct flamegraph graph = {host, profile->title, &tree, series,
	                           .embeds_sources = host->option_number(host, "embed_sources")};
	for (uint32_t i = 0; i < profile->value_count; i++) {
		const pc_value_column *measure = &profile->values[i];
		if (measure == shown)
			graph.shown = graph.series_count;
		// That nothing is in use is worth knowing.
		if (measure == shown || measure->total || measure_is_level(profile, measure))
			series[graph.series_count++] = (struct flame_series){&mapping, measure, 1};
	}
	flamegraph_write(&graph, writer);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		MEASURE_OPTION,
		{.name = "embed_sources",
	     .help = "Put the sampled source lines in the HTML report, for anyone who gets it to read",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no",
	     .flag = "--embed-sources"},
		SOURCE_DIR_OPTION,
	};
	static const pc_output output = {
		.size = sizeof output, .write = write_flamegraph, .wants_timeline = flamegraph_is_page};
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
