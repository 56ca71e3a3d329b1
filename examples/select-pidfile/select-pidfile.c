// A selector for which -p takes files that hold a pid. It goes first because the INI names it.
#include <profcore/profcore.h>
#include <stdlib.h>

static bool select_pids(void *self, const char *const *paths, size_t count, pc_pid_fn *add, void *context,
                        pc_error *error)
{
	for (size_t i = 0; i < count; i++) {
		char text[32];
		FILE *file = fopen(paths[i], "r");
		long long pid = file && fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
		if (file)
			fclose(file);
		if (pid <= 0)
			return PC_FAIL(error, "%s holds no pid; give -p a service's pid file", paths[i]);
		add(context, (uint64_t)pid);
	}
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_selector selector = {sizeof selector, .select = select_pids};
	static const pc_interface interfaces[] = {{PC_SELECTOR, &selector}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "select-pidfile",
		.summary = "Lets -p take pid files",
		.interfaces = interfaces,
	};
	return &plugin;
}
