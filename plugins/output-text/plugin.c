// A report to read in a terminal or a CI log.
#include "base/text.h"
#include "calltree/waits.h"
#include "report.h"
#include <profcore/profcore.h>

static void add_fact(struct buffer *out, const char *key, const char *value)
{
	size_t start = out->size;
	text_add_printable(out, key);
	buffer_format(out, ":%*s", 11 - (int)MIN(out->size - start, 10), "");
	text_add_printable(out, value);
	buffer_add_char(out, '\n');
}

static void add_heading(struct buffer *out, const pc_profile *profile)
{
	add_fact(out, "profile", profile->title);
	for (uint32_t i = 0; i < profile->metadata_count; i++) {
		const char *key = profile->metadata[i].key;
		// Below, "cpu" is the CPU time.
		add_fact(out, text_equal(key, PC_META_CPU) ? "cpu_model" : key, profile->metadata[i].value);
	}
	if (profile->duration_ns)
		add_fact(out, "duration", amount_format("nanoseconds", (double)profile->duration_ns).text);
	if (profile->interval_ns)
		add_fact(out, "interval", amount_format("nanoseconds", (double)profile->interval_ns).text);
	for (const pc_value_column *value = profile->values; value < profile->values + profile->value_count;
	     value++)
		add_fact(out, value->name, amount_format(value->unit, (double)value->total).text);
	if (profile->lost_count)
		add_fact(out, "lost", amount_format("count", (double)profile->lost_count).text);
	for (uint32_t i = 0; i < profile->note_count; i++)
		add_fact(out, "note", profile->notes[i]);
}

static void add_measure(struct report report, const struct call_mapping *mapping,
                        const pc_value_column *measure)
{
	report.measure = measure;
	call_weights_init(&report.weights, report.tree, mapping, measure->amounts);
	buffer_add_text(report.out, "\n== ");
	text_add_printable(report.out, measure_label(measure));
	buffer_format(report.out, "%s: %s ==\n", measure_is_level(report.profile, measure) ? ", at the end" : "",
	              amount_format(measure->unit, (double)measure->total).text);
	if (text_equal(measure->name, PC_VALUE_OFF_CPU) || text_equal(measure->name, GOROUTINE_WAIT))
		report_add_waits(&report);
	report_add_tables(&report);
	report_add_tree(&report);
	report_add_callers(&report);
	report_add_places(&report);
	call_weights_deinit(&report.weights);
}

// Waiting time is always shown. Unless one value was asked for, so are the other times and the sizes.
static bool is_shown_too(const pc_host *host, const pc_value_column *value)
{
	if (text_equal(value->name, PC_VALUE_OFF_CPU))
		return true;
	return !host->option_text(host, "value", 0) && !host->option_text(host, "profcore.value", 0) &&
	       (!text_equal(value->unit, "count") || text_equal(value->name, "goroutines"));
}

static bool write_text(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(buffer) out = {0};
	SCOPED(calltree) tree = {0};
	SCOPED(call_mapping) mapping = {0};
	struct report report = {profile, .tree = &tree, .top = (size_t)host->option_number(host, "top"),
	                        .out = &out};
	const pc_value_column *measure = measure_choose(host, profile, error);
	if (!measure || !percent_option(host, "min_percent", &report.min_percent, error))
		return false;

	calltree_add(&tree, profile, NULL, &mapping);
	add_heading(&out, profile);
	report_add_locks(&report);
	if (profile->sample_count)
		add_measure(report, &mapping, measure);
	else
		buffer_add_text(&out, "\nThere are no samples.\n");
	for (const pc_value_column *value = profile->values; value < profile->values + profile->value_count;
	     value++)
		if (value != measure && value->total && is_shown_too(host, value))
			add_measure(report, &mapping, value);
	writer->write(writer, out.data, out.size);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "report",
	     .help = "Print the text report on standard output, and write no file unless -o names one",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no",
	     .flag = "--report",
	     .implies = "output-text.path=-"},
		MEASURE_OPTION,
		{.name = "top",
	     .help = "How many rows each table has",
	     .type = PC_OPTION_INTEGER,
	     .default_value = "30",
	     .minimum = 1,
	     .maximum = INT32_MAX},
		{.name = "min_percent",
	     .help = "The smallest share that the call tree shows",
	     .default_value = "0.5"},
	};
	static const pc_output output = {.size = sizeof output, .write = write_text};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-text",
		.summary = "Writes a text report: top functions, call tree, callers, threads and modules",
		.interfaces = interfaces,
		.extensions = ".txt",
		PC_OPTIONS(options),
	};
	return &plugin;
}
