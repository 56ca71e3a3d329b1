// The plugin output-faulty, built with -DFAULT=NAME to go wrong in one way.
#include <profcore/profcore.h>
#include <stdlib.h>

enum fault {
	NONE,
	OTHER_ABI,
	NO_START,
	NO_WRITE,
	SILENT_FAILURE,
	CRASH_WHEN_EMPTY,
	NO_FUNCTION
};
#ifndef FAULT
#define FAULT NONE
#endif

static bool write_profile(void *self, const pc_profile *profile, pc_writer *out, pc_error *error)
{
	if (FAULT == CRASH_WHEN_EMPTY && !profile->sample_count)
		abort();
	out->print(out, "%u\n", profile->sample_count);
	return FAULT == NO_WRITE ? PC_FAIL(error, "the ink ran out") : FAULT != SILENT_FAILURE;
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	return FAULT != NO_START || PC_FAIL(error, "no key in the lock");
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"password", "A secret", .flags = PC_OPTION_SECRET, .flag = "--password"}};
	static const pc_output output = {sizeof output, .write = FAULT == NO_FUNCTION ? NULL : write_profile};
	static const pc_interface interfaces[] = {{"profcore.future/9", &output}, {PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {sizeof plugin,       PC_ABI_VERSION + (FAULT == OTHER_ABI),
	                                 "output-faulty",     "Fails",
	                                 interfaces,          .extensions = ".bad",
	                                 PC_OPTIONS(options), .create = create};
	return &plugin;
}
