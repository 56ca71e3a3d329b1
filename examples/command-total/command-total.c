// The subcommand `profcore total FILE`, and a line for `profcore doctor`.
#include <inttypes.h>
#include <profcore/profcore.h>

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	const pc_host *host = self;
	if (count != 1)
		return PC_FAIL(error, "total takes one profile: profcore total FILE");
	const pc_profile *profile = host->load_profile(host, operands[0], error);
	if (!profile)
		return PC_EXIT_FAILURE;
	printf("%" PRId64 "\n", profile->values[profile->default_value].total);
	host->release_profile(host, profile);
	return 0;
}

static void examine(void *self, pc_finding_fn *report, void *context)
{
	const pc_host *host = self;
	void *importer;
	if (host->find_interface(host, PC_IMPORTER, 0, &importer))
		report(context, PC_VERDICT_GOOD, "there are importers to read profiles with", NULL);
	else
		report(context, PC_VERDICT_MISSING, "there is no importer", "install profcore again");
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {sizeof command, .run = run};
	static const pc_doctor doctor = {sizeof doctor, .examine_machine = examine};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-total",
		.summary = "FILE: Print the total of a profile's weight",
		.interfaces = interfaces,
	};
	return &plugin;
}
