#include "python.h"

#include <profcore/profcore.h>

#define LOOP_FUNCTION "_PyEval_EvalFrameDefault"

static void *open_reader(void *self, const pc_runtime_process *process)
{
	struct python *python = NEW(struct python);
	*python = (struct python){
		process,
		interpreter_code_find(process, LOOP_FUNCTION, "python"),
		.runtime = process->find_symbol(process, "_PyRuntime", NULL),
		.code_type = process->find_symbol(process, "PyCode_Type", NULL),
		.text_type = process->find_symbol(process, "PyUnicode_Type", NULL),
		.bytes_type = process->find_symbol(process, "PyBytes_Type", NULL),
		.locations = {process},
	};
	return python;
}

static void close_reader(void *reader)
{
	struct python *python = reader;
	location_cache_deinit(&python->locations);
	function_cache_deinit(&python->functions);
	map_deinit(&python->named_at_ns);
	free(python);
}

static uint32_t role(void *reader, uint64_t abs_addr)
{
	return interpreter_code_role(&((struct python *)reader)->code, abs_addr);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const char *const symbols[] = {LOOP_FUNCTION, NULL};
	static const pc_runtime runtime = {
		sizeof runtime,
		.name = "Python",
		.symbols = symbols,
		.open = open_reader,
		.close = close_reader,
		.plan_capture = python_plan_capture,
		.read_frames = python_read_frames,
		.role = role,
	};
	static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "runtime-python",
		.summary = "Reads the frames of CPython 3.9 to 3.15",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
