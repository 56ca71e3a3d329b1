// `profcore diff`: the tables, the gate, and the differential flame graph.
#include "base/text.h"
#include "calltree/functions.h"
#include "comparison.h"
#include "flamegraph/flamegraph.h"
#include <math.h>
#include <profcore/profcore.h>

#define EXIT_REGRESSION 1

struct gate {
	double limit_percent; // negative for no gate
	double min_share_percent;
};

static struct amount_text signed_amount(const char *unit, double amount)
{
	struct amount_text result;
	snprintf(result.text, sizeof result.text, "%s%.30s", amount > 0 ? "+" : "",
	         amount_format(unit, amount).text);
	return result;
}

static struct amount_text growth_of(const struct change *change)
{
	struct amount_text result = {"new"};
	if (change->before != 0)
		snprintf(result.text, sizeof result.text, "%+.1f%%",
		         percent_of(change->after - change->before, fabs(change->before)));
	return result;
}

static void add_side(struct buffer *out, const char *label, const struct side *side)
{
	const pc_value_column *samples = measure_find(side->profile, PC_VALUE_SAMPLES);
	buffer_format(out, "%-8s%10s  ", label,
	              amount_format(side->measure->unit, (double)side->measure->total).text);
	text_add_printable(out, side->path);
	if (samples && text_equal(side->measure->name, PC_VALUE_CPU)) // they say nothing of any other value
		buffer_format(out, ", %s samples", amount_format(samples->unit, (double)samples->total).text);
	buffer_add_char(out, '\n');
	for (uint32_t i = 0; i < side->profile->note_count; i++) {
		buffer_format(out, "%20snote: ", "");
		text_add_printable(out, side->profile->notes[i]);
		buffer_add_char(out, '\n');
	}
}

static void add_heading(struct buffer *out, const struct comparison *comparison)
{
	const struct side *before = &comparison->before, *after = &comparison->after;
	bool by_share = comparison->is_by_share;
	text_add_printable(out, measure_label(after->measure));
	buffer_add_text(out, measure_is_level(after->profile, after->measure) ? ", at the end\n" : "\n");
	add_side(out, "before", before);
	add_side(out, "after", after);
	struct change overall = comparison_overall(comparison);
	if (by_share)
		buffer_format(out,
		              "Shares are compared: \"scaled\" is before's amount multiplied by %.3g, and \"change\" "
		              "counts from that.\n",
		              before->scale);
	else
		buffer_format(out, "%-8s%10s  %s%s\n", "change",
		              signed_amount(after->measure->unit, overall.after - overall.before).text,
		              growth_of(&overall).text, overall.is_real ? "" : ", within sampling noise");
	if (comparison->noise.before_unit == 0 || comparison->noise.after_unit == 0)
		buffer_add_text(
			out, "A profile does not tell how many samples it has, so its noise is not allowed for.\n");
	if (!by_share && text_equal(after->measure->name, PC_VALUE_SAMPLES) &&
	    before->profile->interval_ns != after->profile->interval_ns)
		buffer_add_text(out, "Samples are compared, but the rates may differ; if they do, use --relative.\n");
}

static void add_table(struct buffer *out, const struct comparison *comparison, enum extent extent, size_t top)
{
	SCOPED(changes) changes = {0};
	changes_init(&changes, comparison, extent);
	struct change overall = comparison_overall(comparison);
	const char *unit = comparison->after.measure->unit;
	buffer_format(out, "\nFunctions by change in %s\n%10s %8s %10s %10s %17s  function\n",
	              extent == EXTENT_SELF ? "self" : "total, for their size", "change", "",
	              comparison->is_by_share ? "scaled" : "before", "after", "share");
	for (const struct change *row = changes.items; row < changes.items + MIN(changes.count, top); row++) {
		buffer_format(out, "%10s %8s %10s %10s %6.1f%% -> %5.1f%%  %s",
		              signed_amount(unit, row->after - row->before).text, growth_of(row).text,
		              amount_format(unit, row->before).text, amount_format(unit, row->after).text,
		              percent_of(row->before, overall.before), percent_of(row->after, overall.after),
		              row->name);
		if (row->language) {
			buffer_add_text(out, "  (");
			text_add_printable(out, language_label(row->language));
			buffer_add_char(out, ')');
		}
		buffer_add_text(out, row->is_real ? "\n" : "  (within noise)\n");
	}
	if (changes.count > top)
		buffer_format(out, "%10s and %zu more%s\n", "...", changes.count - top,
		              changes.items[top].is_real ? "" : ", all within noise");
}

static bool is_regression(const struct gate *gate, const struct change *change, double whole)
{
	double growth = change->after - change->before;
	return change->is_real && 100 * growth > gate->limit_percent * fabs(change->before) &&
	       100 * growth >= gate->min_share_percent * whole;
}

static void add_regression(struct buffer *out, const struct comparison *comparison,
                           const struct change *change, const char *extent)
{
	const char *unit = comparison->after.measure->unit;
	buffer_format(out, "FAILED: %s%s went from %s%s to %s (%s)\n", change->name, extent,
	              amount_format(unit, change->before).text, comparison->is_by_share ? " (scaled)" : "",
	              amount_format(unit, change->after).text, growth_of(change).text);
}

// Names the worst regression of each kind, and returns whether there was none.
static bool add_verdict(struct buffer *out, const struct comparison *comparison, const struct gate *gate)
{
	struct change overall = comparison_overall(comparison);
	buffer_add_char(out, '\n');
	size_t size_if_passed = out->size;
	for (enum extent extent = EXTENT_SELF; extent <= EXTENT_TOTAL; extent++) {
		SCOPED(changes) changes = {0};
		changes_init(&changes, comparison, extent);
		vec_each (change, &changes) {
			if (is_regression(gate, change, overall.before)) {
				add_regression(out, comparison, change, extent == EXTENT_SELF ? " (self)" : " (total)");
				break;
			}
		}
	}
	if (is_regression(gate, &overall, 0))
		add_regression(out, comparison, &overall, "");
	if (out->size > size_if_passed)
		return false;
	buffer_format(out, "Passed: nothing grew by more than %g%% beyond sampling noise.\n",
	              gate->limit_percent);
	double margin =
		percent_of(noise_margin(&comparison->noise, overall.before, overall.before), overall.before);
	if (margin > gate->limit_percent)
		buffer_format(out, "With so few samples, a growth below %.1f%% cannot be seen; record for longer.\n",
		              margin);
	return true;
}

// The file's name, with as many of its folders as tell it from the other.
static const char *telling_end(const char *path, const char *other)
{
	const char *at = path + strlen(path), *other_at = other + strlen(other);
	for (; at > path && other_at > other && at[-1] == other_at[-1]; at--)
		other_at--;
	AUTO_FREE char *start = text_copy_n(path, (size_t)(at - path));
	return MIN(path + (text_file_name(start) - start), text_file_name(path));
}

static char *title_of(const struct comparison *comparison)
{
	const char *before = comparison->before.path, *after = comparison->after.path;
	bool needs_folders = text_equal(text_file_name(before), text_file_name(after));
	return text_format("%s vs. %s: %s%s", needs_folders ? telling_end(before, after) : text_file_name(before),
	                   needs_folders ? telling_end(after, before) : text_file_name(after),
	                   measure_label(comparison->after.measure), comparison->is_by_share ? " by share" : "");
}

static bool write_graph(void *context, pc_writer *writer, pc_error *error)
{
	flamegraph_write(context, writer);
	return true;
}

static const char *output_path(const pc_host *host, size_t index)
{
	return host->option_text(host, "profcore.output", index);
}

static bool write_graphs(const pc_host *host, struct comparison *comparison, pc_error *error)
{
	const struct side *before = &comparison->before, *after = &comparison->after;
	const struct flame_series series[] = {
		[FLAME_BEFORE] = {&before->mapping, before->measure, before->scale},
		[FLAME_AFTER] = {&after->mapping, after->measure, after->scale},
	};
	AUTO_FREE char *title = title_of(comparison);
	struct flamegraph graph = {host,
	                           title,
	                           &comparison->tree,
	                           series,
	                           COUNT_OF(series),
	                           FLAME_AFTER,
	                           &comparison->noise,
	                           comparison->is_by_share};
	for (size_t i = 0; output_path(host, i); i++)
		if (!host->write_file(host, output_path(host, i), write_graph, &graph, error))
			return false;
	return true;
}

static int32_t compare(const pc_host *host, struct comparison *comparison, const struct gate *gate,
                       pc_error *error)
{
	bool by_share = host->option_number(host, "relative");
	if (!comparison_weigh(comparison, host->option_text(host, "profcore.value", 0), by_share, error))
		return PC_EXIT_FAILURE;
	SCOPED(buffer) out = {0};
	size_t top = (size_t)host->option_number(host, "top");
	add_heading(&out, comparison);
	add_table(&out, comparison, EXTENT_SELF, top);
	add_table(&out, comparison, EXTENT_TOTAL, top);
	bool has_passed = gate->limit_percent < 0 || add_verdict(&out, comparison, gate);
	if (!report_print(&out, error) || !write_graphs(host, comparison, error))
		return PC_EXIT_FAILURE;
	return has_passed ? 0 : EXIT_REGRESSION;
}

static bool read_arguments(const pc_host *host, size_t operand_count, struct gate *gate, pc_error *error)
{
	if (operand_count != 2)
		return fail(error, "diff needs two profiles: profcore diff BEFORE AFTER");
	for (size_t i = 0; output_path(host, i); i++)
		if (!flamegraph_can_write(output_path(host, i)))
			return fail(error, "diff cannot write %s; name a .svg or .html file, or redirect standard output",
			            output_path(host, i));
	*gate = (struct gate){.limit_percent = -1};
	return percent_option(host, "fail_above", &gate->limit_percent, error) &&
	       percent_option(host, "min_share", &gate->min_share_percent, error);
}

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	const pc_host *host = self;
	struct gate gate;
	if (!read_arguments(host, count, &gate, error))
		return PC_EXIT_FAILURE;
	const pc_profile *before = host->load_profile(host, operands[0], error);
	if (!before)
		return PC_EXIT_FAILURE;
	int32_t status = PC_EXIT_FAILURE;
	const pc_profile *after = host->load_profile(host, operands[1], error);
	if (after) {
		struct comparison comparison = {{operands[0], before}, {operands[1], after}};
		status = compare(host, &comparison, &gate, error);
		comparison_deinit(&comparison);
		host->release_profile(host, after);
	}
	host->release_profile(host, before);
	return status;
}

static const pc_option options[] = {
	{.name = "fail_above",
     .help = "Exit with 1 if the whole or any function grew by more than this percentage of itself",
     .flag = "--fail-above"},
	{.name = "min_share",
     .help = "A function fails only if its growth is at least this percentage of the whole",
     .default_value = "1",
     .flag = "--min-share"},
	{.name = "relative",
     .help = "Compare shares, for runs of different lengths or rates",
     .type = PC_OPTION_BOOL,
     .default_value = "no",
     .flag = "--relative"},
	{.name = "top",
     .help = "How many rows each table has",
     .type = PC_OPTION_INTEGER,
     .default_value = "15",
     .minimum = 1,
     .maximum = INT32_MAX,
     .flag = "--top"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {.size = sizeof command, .run = run};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-diff",
		.summary = "BEFORE AFTER: Rank functions by change; -o adds a differential flame graph",
		.interfaces = interfaces,
		PC_OPTIONS(options),
	};
	return &plugin;
}
