// A summary of one line, and an inspector that notes when there are too few samples to go by.
#include <inttypes.h>
#include <profcore/profcore.h>
#include <string.h>

#define KIND "few-samples"

static void inspect(void *self, const pc_profile *profile, pc_note_fn *add, void *context)
{
	if (strcmp(profile->values[0].name, PC_VALUE_SAMPLES) == 0 && profile->values[0].total < 100)
		add(context, KIND,
		    "under 100 samples leave every share in doubt; record for longer, or raise --rate");
}

static void write_line(void *self, const pc_profile *profile, pc_writer *out, uint32_t width)
{
	out->print(out, "%" PRIu32 " functions in %" PRIu32 " threads\n", profile->function_count,
	           profile->thread_count);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_inspector inspector = {sizeof inspector, .kinds = KIND, .inspect = inspect};
	static const pc_summary summary = {sizeof summary, .write = write_line};
	static const pc_interface interfaces[] = {{PC_INSPECTOR, &inspector}, {PC_SUMMARY, &summary}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "report-brief",
		.summary = "Sums a run up in one line",
		.interfaces = interfaces,
	};
	return &plugin;
}
