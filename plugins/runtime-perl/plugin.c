#include "perl.h"

#include <profcore/profcore.h>

static void *open_reader(void *self, const pc_runtime_process *process)
{
	struct perl *perl = NEW(struct perl);
	*perl = (struct perl){process, interpreter_code_find(process, "Perl_runops_standard", "perl"),
	                      .locations = {process}};
	return perl;
}

static void close_reader(void *reader)
{
	location_cache_deinit(&((struct perl *)reader)->locations);
	free(reader);
}

static uint32_t role(void *reader, uint64_t abs_addr)
{
	return interpreter_code_role(&((struct perl *)reader)->code, abs_addr);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const char *const symbols[] = {"Perl_runops_standard", NULL};
	static const pc_runtime runtime = {
		sizeof runtime,
		.name = "Perl",
		.symbols = symbols,
		.open = open_reader,
		.close = close_reader,
		.plan_capture = perl_plan_capture,
		.read_frames = perl_read_frames,
		.role = role,
	};
	static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "runtime-perl",
		.summary = "Reads the frames of Perl 5.28 to 5.44",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
