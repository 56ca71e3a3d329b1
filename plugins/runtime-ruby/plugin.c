#include "ruby.h"

#include <profcore/profcore.h>

static void *open_reader(void *self, const pc_runtime_process *process)
{
	struct ruby *ruby = NEW(struct ruby);
	*ruby = (struct ruby){process, interpreter_code_find(process, "rb_vm_exec", "ruby"),
	                      .object_class = process->find_symbol(process, "rb_cObject", NULL),
	                      .locations = {process}};
	return ruby;
}

static void close_reader(void *reader)
{
	struct ruby *ruby = reader;
	location_cache_deinit(&ruby->locations);
	function_cache_deinit(&ruby->functions);
	map_deinit(&ruby->jit_callers);
	free(ruby);
}

static uint32_t role(void *reader, uint64_t abs_addr)
{
	return interpreter_code_role(&((struct ruby *)reader)->code, abs_addr);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const char *const symbols[] = {"ruby_run_node", NULL};
	static const pc_runtime runtime = {
		sizeof runtime,
		.name = "Ruby",
		.symbols = symbols,
		.open = open_reader,
		.close = close_reader,
		.step = ruby_step,
		.plan_capture = ruby_plan_capture,
		.read_frames = ruby_read_frames,
		.role = role,
	};
	static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "runtime-ruby",
		.summary = "Reads the frames of Ruby 3.1 to 4.0",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
