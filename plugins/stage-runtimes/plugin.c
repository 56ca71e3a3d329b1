#include "stage.h"

static void *open_stage(void *self, const pc_recording *recording, pc_sink *sink)
{
	struct registry *registry = self;
	if (recording->target == PC_TARGET_FILE || !registry->host->option_number(registry->host, "runtimes"))
		return NULL;
	struct stage *stage = NEW(struct stage);
	*stage = (struct stage){registry, sink, .threads = {sink}};
	return stage;
}

static void close_stage(void *state)
{
	struct stage *stage = state;
	processes_deinit(stage);
	threads_deinit(&stage->threads);
	sampled_memory_deinit(&stage->sampled);
	vec_deinit(&stage->frames);
	vec_deinit(&stage->woven);
	vec_deinit(&stage->stack_pointers);
	free(stage->script_frames);
	free(stage);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	*self = registry_create(host);
	return true;
}

static void destroy(void *self)
{
	registry_destroy(self);
}

static const pc_option options[] = {
	{.name = "runtimes",
     .help = "Show the functions of Python, Java and other languages; --no-runtimes gives the native view",
     .type = PC_OPTION_BOOL,
     .default_value = "yes",
     .flag = "--runtimes"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_stage stage = {sizeof stage, .open = open_stage, .observe = processes_observe,
	                               .walk = stage_walk, .close = close_stage};
	static const pc_runtime_needs needs = {sizeof needs, .changes = registry_report_needs};
	static const pc_interface interfaces[] = {{PC_STAGE, &stage}, {PC_RUNTIME_NEEDS, &needs}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "stage-runtimes",
		.summary = "Finds interpreters and JIT compilers in processes, and puts their frames in the stacks",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
