// A viewer that prints folded stacks. One that serves a page would go on until pc_host.interrupted.
#include <profcore/profcore.h>

static void print_bytes(void *stream, const void *bytes, size_t length)
{
	fwrite(bytes, 1, length, stream);
}

static bool serve(void *self, const pc_profile *profile, const char *path, pc_error *error)
{
	const pc_run_service *run = pc_service(self, PC_RUN_SERVICE);
	return run->render(self, profile, sizeof *profile, ".folded", print_bytes, stdout, error);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_viewer viewer = {sizeof viewer, .serve = serve};
	static const pc_interface interfaces[] = {{PC_VIEWER, &viewer}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "viewer-stdout",
		.summary = "Prints the profile as folded stacks",
		.interfaces = interfaces,
	};
	return &plugin;
}
