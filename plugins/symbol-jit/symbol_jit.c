// Names the code that runtimes generate, from their perf maps and jitdumps.
#include "plugin.h"

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct plugin *plugin = *self = NEW(struct plugin);
	processes_init(&plugin->processes, host);
	return true;
}

static void destroy(void *self)
{
	struct plugin *plugin = self;
	vec_each (code, &plugin->marked)
		process_code_deinit(code);
	vec_deinit(&plugin->marked);
	text_table_deinit(&plugin->notes);
	text_table_deinit(&plugin->advice);
	processes_deinit(&plugin->processes);
	free(plugin);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"switch_on",
	     "Have a launched runtime that profcore does not read, such as .NET, name its code, and remove the "
	     "files that it leaves",
	     PC_OPTION_BOOL, .default_value = "yes", .flag = "--jit-env"},
		{"perf_maps",
	     "Do the same for Python, Node and Java, as for a version that profcore does not know. It slows them",
	     PC_OPTION_BOOL, .default_value = "no", .flag = "--perf-maps"},
		{"markers", "Mark on the timeline when each function was compiled", PC_OPTION_BOOL,
	     .default_value = "no", .flag = "--jit-markers"},
		{"grace", "With --every, an ended process's names are kept for ten windows and this much longer",
	     PC_OPTION_DURATION, .default_value = "5m", .maximum = INT64_MAX},
	};
	static const pc_interface interfaces[] = {
		{PC_SYMBOLIZER, &jit_symbolizer},
		{PC_COMPANION, &jit_companion},
		{0},
	};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "symbol-jit",
		.summary = "Names generated code from perf maps and jitdump files",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 10,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
