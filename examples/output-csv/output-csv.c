// An output: each function's own weight, as a table for a spreadsheet.
#include <profcore/profcore.h>
#include <stdlib.h>
#include <string.h>

// Quoted, and marked as text where a spreadsheet would take it for a formula.
static void write_cell(pc_writer *out, const char *text)
{
	out->print(out, "\"%s", *text && strchr("=+-@\t\r", *text) ? "'" : "");
	for (; *text; text++)
		out->print(out, *text == '"' ? "\"%c" : "%c", *text);
	out->print(out, "\",");
}

static bool write_table(void *self, const pc_profile *profile, pc_writer *out, pc_error *error)
{
	const pc_host *host = self;
	const pc_value_column *value = &profile->values[profile->default_value];
	double *weights = calloc(profile->function_count + 1, sizeof *weights);
	if (!weights)
		return PC_FAIL(error, "out of memory");
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_frame_row *leaf = &profile->frames[profile->stacks[profile->samples[i].stack].frame];
		weights[profile->lines[leaf->first_line + leaf->line_count - 1].function] +=
			(double)value->amounts[i];
	}
	double least_percent = (double)host->option_number(host, "least_percent");
	out->print(out, "function,module,weight,percent\r\n");
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const pc_function_row *function = &profile->functions[i];
		if (weights[i] <= 0 || 100 * weights[i] < least_percent * (double)value->total)
			continue;
		write_cell(out, function->name);
		write_cell(out, function->module == PC_NO_ROW ? "" : profile->modules[function->module]->name);
		out->print(out, "%.0f,%.2f\r\n", weights[i], 100 * weights[i] / (double)value->total);
	}
	free(weights);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"least_percent", "Leave out functions below this share", PC_OPTION_INTEGER, .default_value = "0",
	     .maximum = 100},
	};
	static const pc_output output = {.size = sizeof output, .write = write_table};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "output-csv", .summary = "Writes each function's own weight as CSV",
		.interfaces = interfaces, .extensions = ".csv", PC_OPTIONS(options),
	};
	return &plugin;
}
