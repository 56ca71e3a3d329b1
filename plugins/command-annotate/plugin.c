// `profcore annotate`: picks the functions to show.
#include "annotation.h"

#include "base/text.h"
#include "listing/source.h"
#include "os/system.h"
#include <profcore/profcore.h>

enum {
	FUNCTIONS_SHOWN = 3,
	FUNCTIONS_LISTED = 10
};

enum match {
	MATCH_NONE,
	MATCH_PART,      // anywhere in the name, or as a pattern
	MATCH_BASE_NAME, // but for its scope, template arguments and parameters
	MATCH_EXACT,
};

static enum match match_of(const pc_function_row *function, const char *query)
{
	if (text_equal(function->name, query) || text_equal(function->linkage_name, query))
		return MATCH_EXACT;
	AUTO_FREE char *base = text_copy_n(function->name, strcspn(function->name, "(<"));
	size_t scope_length = text_ends_with(base, query) ? strlen(base) - strlen(query) : SIZE_MAX;
	if (!scope_length || (scope_length != SIZE_MAX && strchr(":. ", base[scope_length - 1])))
		return MATCH_BASE_NAME;
	return strstr(function->name, query) || text_matches(function->name, query) ? MATCH_PART : MATCH_NONE;
}

// Gives the functions that match best their totals as scores.
static void score_matches(const struct annotation *annotation, const struct call_weights *weights,
                          const char *query, int64_t *scores)
{
	const pc_profile *profile = annotation->profile;
	enum match best = MATCH_PART;
	for (uint32_t row = 0; row < profile->function_count; row++)
		if (weights->function_total[annotation->function_of_row[row]])
			best = MAX(best, match_of(&profile->functions[row], query));
	for (uint32_t row = 0; row < profile->function_count; row++) {
		uint32_t function = annotation->function_of_row[row];
		if (match_of(&profile->functions[row], query) == best)
			scores[function] = weights->function_total[function];
	}
}

// Scores real functions by the time in their own code, what was inlined into it included.
static void score_own_code(const struct annotation *annotation, int64_t *scores)
{
	const pc_profile *profile = annotation->profile;
	for (uint32_t stack = 0; stack < profile->stack_count; stack++) {
		const pc_line_row *line = &profile->lines[profile->frames[profile->stacks[stack].frame].first_line];
		amount_add(&scores[annotation->function_of_row[line->function]],
		           annotation->frames->nodes[stack].self);
	}
}

static void add_function(struct annotation *annotation, const struct calltree *tree,
                         const struct call_weights *weights, uint32_t function)
{
	const struct call_function *row = &tree->functions.items[function];
	const char *unit = annotation->measure->unit;
	double self = (double)weights->function_self[function], total = (double)weights->function_total[function];
	struct buffer *out = annotation->out;
	buffer_add_text(out, out->size ? "\n\n" : "");
	AUTO_FREE char *name =
		row->module ? text_format("%s  (%s)", row->name, row->module) : text_copy(row->name);
	text_add_printable(out, name);
	buffer_add_char(out, '\n');
	text_add_printable(out, measure_label(annotation->measure));
	buffer_format(out, ": self %s (%.1f%%), total %s (%.1f%%)\n", amount_format(unit, self).text,
	              percent_of(self, (double)weights->sum), amount_format(unit, total).text,
	              percent_of(total, (double)weights->sum));
	annotation->function = function;
	annotation->total = weights->function_total[function];
	annotation_add_source(annotation);
	annotation_add_assembly(annotation);
}

static void add_others(struct buffer *out, const struct calltree *tree, const struct ranking *ranking,
                       size_t shown, const char *title)
{
	if (ranking->count > shown)
		buffer_format(out, "\n%s\n", title);
	for (size_t i = shown; i < MIN(ranking->count, shown + FUNCTIONS_LISTED); i++) {
		buffer_add_text(out, "  ");
		text_add_printable(out, tree->functions.items[ranking->items[i].row].name);
		buffer_add_char(out, '\n');
	}
	if (ranking->count > shown + FUNCTIONS_LISTED)
		buffer_format(out, "  ... and %zu more\n", ranking->count - shown - FUNCTIONS_LISTED);
}

// Sample counts, unless they would misstate the value that the profile is about.
static const pc_value_column *choose_measure(const pc_host *host, const pc_profile *profile)
{
	const pc_value_column *usual = &profile->values[profile->default_value];
	const pc_value_column *samples = measure_find(profile, PC_VALUE_SAMPLES);
	bool is_free = !host->option_text(host, "profcore.value", 0);
	return is_free && samples && samples->total && measure_is_proportional(profile, usual, samples) ? samples
	                                                                                                : usual;
}

static bool annotate(const pc_host *host, const pc_profile *profile, const char *query, pc_error *error)
{
	const pc_value_column *measure = choose_measure(host, profile);
	SCOPED(calltree) tree = {0};
	SCOPED(call_mapping) mapping = {0};
	SCOPED(call_weights) weights = {0};
	SCOPED(frame_tree) frames = {0};
	SCOPED(buffer) out = {0};
	calltree_add(&tree, profile, NULL, &mapping);
	call_weights_init(&weights, &tree, &mapping, measure->amounts);
	frame_tree_init(&frames, profile, measure->amounts);
	struct annotation annotation = {
		host,
		profile,
		measure,
		&frames,
		mapping.function_of_row,
		.is_full = host->option_number(host, "full"),
		.has_color = system_terminal_width(stdout) && !system_variable("NO_COLOR"),
		.out = &out,
	};

	AUTO_FREE int64_t *scores = NEW_ARRAY(int64_t, tree.functions.count);
	if (query)
		score_matches(&annotation, &weights, query, scores);
	else
		score_own_code(&annotation, scores);
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, scores, tree.functions.count);
	if (!ranking.count && query)
		return fail(error, "no sampled function matches %s; leave the name out to see the hottest", query);
	if (!ranking.count)
		return fail(error, "the profile has no samples; record for longer");

	size_t shown = query ? MIN(ranking.count, (size_t)FUNCTIONS_SHOWN) : 1;
	for (size_t i = 0; i < shown; i++)
		add_function(&annotation, &tree, &weights, ranking.items[i].row);
	add_others(&out, &tree, &ranking, shown, query ? "Also matching:" : "Next hottest:");
	return report_print(&out, error);
}

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	const pc_host *host = self;
	if (count < 1 || count > 2) {
		error_set(error, "annotate takes a profile and at most one name: profcore annotate FILE [FUNCTION]");
		return PC_EXIT_FAILURE;
	}
	const pc_profile *profile = host->load_profile(host, operands[0], error);
	if (!profile)
		return PC_EXIT_FAILURE;
	bool is_done = annotate(host, profile, count > 1 ? operands[1] : NULL, error);
	host->release_profile(host, profile);
	return is_done ? 0 : PC_EXIT_FAILURE;
}

static const pc_option options[] = {
	{.name = "full",
     .help = "Show long stretches without samples too, and every inlined copy",
     .type = PC_OPTION_BOOL,
     .default_value = "no",
     .flag = "--full"},
	SOURCE_DIR_OPTION,
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {.size = sizeof command, .run = run};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-annotate",
		.summary = "FILE [FUNCTION]: Source and assembly with sample counts",
		.interfaces = interfaces,
		PC_OPTIONS(options),
	};
	return &plugin;
}
