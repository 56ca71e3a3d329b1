#include "base/text.h"
#include "gecko.h"
#include "listing/source.h"

// What a marker costs the viewer, in samples.
#define ROWS_PER_MARKER 4

// Builds the tree of stacks, from fewer and fewer samples until a browser could hold it. Returns the
// factor of the thinning. A thinned profile lives in `arena`.
static uint64_t build_stacks(struct gecko *gecko, struct arena *arena)
{
	const pc_profile *whole = gecko->profile;
	struct weighting chosen = gecko->weighting;
	for (uint64_t factor = 1;; factor = MAX(factor * 2 + 1, whole->sample_count / gecko->max_rows + 1)) {
		if (factor > 1) {
			stacks_deinit(gecko);
			arena_deinit(arena);
			gecko->profile = profile_thinned(whole, &chosen, factor, arena);
			gecko->weighting = weighting_moved(chosen, whole->values, gecko->profile->values);
		}
		// At this point each thread is down to one sample.
		if (factor > whole->sample_count)
			gecko->max_rows = SIZE_MAX;
		stacks_init(gecko);
		if (threads_fit(gecko))
			return factor;
	}
}

static char *describe_thinning(uint64_t sample_factor, size_t marker_factor)
{
	struct buffer note = {0};
	buffer_add_text(&note, "The Firefox profile was thinned so that a browser can open it.");
	if (sample_factor > 1)
		buffer_format(&note,
		              " It has about one sample in %" PRIu64 ", and each thread's totals are unchanged.",
		              sample_factor);
	if (marker_factor > 1)
		buffer_format(&note, " It has one marker in %zu.", marker_factor);
	buffer_add_text(&note, " To keep all, raise max_rows in [output-gecko] or write another format.");
	return buffer_take(&note);
}

static bool write_profile(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	const pc_host *host = self;
	struct gecko gecko = {
		.host = host,
		.profile = profile,
		.weighting = weighting_choose(profile),
		.has_timeline = profile->flags & PC_PROFILE_TIMELINE,
		.has_cpu_tracks = host->option_number(host, "per_cpu_threads"),
		.max_rows = (size_t)host->option_number(host, "max_rows"),
		.json = json_writer_of(writer),
	};
	gecko.marker_stride = (size_t)((uint64_t)profile->marker_count * ROWS_PER_MARKER / gecko.max_rows + 1);
	gecko.wait_piece_ns = choose_wait_piece_ns(&gecko);
	languages_collect(&gecko);
	label_sets_init(&gecko.label_sets, profile);
	SCOPED(arena) arena = {0};
	uint64_t factor = build_stacks(&gecko, &arena);
	AUTO_FREE char *note = NULL;
	if (factor > 1 || gecko.marker_stride > 1) {
		gecko.thinning_note = note = describe_thinning(factor, gecko.marker_stride);
		host->log(host, PC_LOG_WARNING, "%s", note);
	}

	json_begin_object(&gecko.json);
	write_meta(&gecko);
	write_threads(&gecko);
	write_tables(&gecko);
	json_end_object(&gecko.json);
	json_writer_deinit(&gecko.json);
	stacks_deinit(&gecko);
	label_sets_deinit(&gecko.label_sets);
	text_table_deinit(&gecko.languages);
	text_table_deinit(&gecko.strings);
	return true;
}

static const pc_option options[] = {
	{.name = "path", .help = "The file to write", .type = PC_OPTION_PATH, .default_value = "profile.json.gz"},
	{.name = "per_cpu_threads",
     .help = "Add a track for each CPU, which shows the threads that ran there",
     .type = PC_OPTION_BOOL,
     .default_value = "no",
     .flag = "--per-cpu-threads"},
	{.name = "embed_sources",
     .help = "Put the text of the sampled source files in the profile, for anyone who gets it to read",
     .type = PC_OPTION_BOOL,
     .default_value = "no",
     .flag = "--embed-sources"},
	SOURCE_DIR_OPTION,
	{.name = "max_rows",
     .help = "Thin the profile if it has more samples, or more nodes in its tree of stacks, than this",
     .type = PC_OPTION_INTEGER,
     .default_value = "4000000",
     .minimum = 100,
     .maximum = 2000000000},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_output output = {sizeof output, PC_OUTPUT_TIMELINE, write_profile};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-gecko",
		.summary = "Writes a profile for the Firefox Profiler",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		.extensions = ".json .json.gz",
		PC_OPTIONS(options),
	};
	return &plugin;
}
