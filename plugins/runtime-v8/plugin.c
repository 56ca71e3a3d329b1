// Names the frames of JavaScript in Node.
#include "v8.h"

#include <profcore/profcore.h>

static void *v8_open(void *self, const pc_runtime_process *process)
{
	struct v8 *v8 = NEW(struct v8);
	*v8 = (struct v8){process, .facts = {process, self}, .locations = {process}};
	return v8;
}

static void v8_close(void *reader)
{
	struct v8 *v8 = reader;
	buffer_deinit(&v8->bytecode_sizes);
	facts_deinit(&v8->facts);
	location_cache_deinit(&v8->locations);
	code_sites_deinit(&v8->sites);
	map_deinit(&v8->framed_builtins);
	map_deinit(&v8->foreign_pages);
	free(v8);
}

// V8 is first read when a sample meets its file, which is then wholly mapped.
static bool try_start(struct v8 *v8, uint64_t pc)
{
	const pc_runtime_process *process = v8->process;
	const pc_mapping *mapping = v8->state == V8_UNKNOWN ? NULL : process->find_mapping(process, pc);
	if (!mapping ||
	    (mapping->module && mapping->module->kind != PC_MODULE_JIT && mapping->module != process->module))
		return false;
	bool is_known = layout_read(process, &v8->layout) && builtins_find(v8);
	v8->state = is_known ? V8_KNOWN : V8_UNKNOWN;
	// A process that has ended, or may not be read, is not of an unknown version.
	if (!is_known && target_word(process, process->module_start))
		target_note(process,
		            "JavaScript frames are missing unless this V8 writes a perf map, since it is not laid "
		            "out like that of Node 18 to 24. For a map, launch it with `profcore --perf-maps`, or "
		            "start it with --perf-basic-prof-only-functions --interpreted-frames-native-stack.");
	return is_known;
}

static uint32_t step(void *reader, pc_walk *walk, uint32_t depth)
{
	struct v8 *v8 = reader;
	if (v8->state != V8_KNOWN && !try_start(v8, walk->pc))
		return PC_STEP_NOT_MINE;
	v8->sample_ns = walk->time_ns ? walk->time_ns : v8->facts.host->now_ns(v8->facts.host);
	facts_tidy(&v8->facts);
	return v8_step(v8, walk);
}

static const char *const symbols[] = {"v8dbg_SmiTag", NULL};
static const pc_runtime runtime = {sizeof runtime,  .name = "JavaScript", .symbols = symbols,
                                   .open = v8_open, .close = v8_close,    .step = step};
static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "runtime-v8",       .summary = "Reads the frames of a running Node",
		.interfaces = interfaces, .flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
