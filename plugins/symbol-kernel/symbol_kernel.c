// Names the code of the Linux kernel and its drivers from kallsyms.
#include "demangle/demangle.h"
#include "kallsyms.h"
#include "running.h"
#include <profcore/profcore.h>

struct plugin {
	const char *kallsyms_path; // the user's copy, or NULL
	struct running_kernel kernel;
};

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct plugin *plugin = *self = NEW(struct plugin);
	plugin->kallsyms_path = host->option_text(host, "kallsyms", 0);
	running_kernel_init(&plugin->kernel, "");
	return true;
}

static void destroy(void *self)
{
	struct plugin *plugin = self;
	running_kernel_deinit(&plugin->kernel);
	free(plugin);
}

// "[snd_pcm]" and "/lib/modules/.../snd-pcm.ko.xz" both give "snd_pcm". NULL for anything else.
static char *driver_name_of(const char *path)
{
	const char *start = path[0] == '[' ? path + 1 : text_file_name(path);
	size_t length = strcspn(start, ".]/\\ \n");
	if (!length || !text_starts_with(start + length, path[0] == '[' ? "]" : ".ko"))
		return NULL;
	char *name = text_copy_n(start, length);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static bool load_copy(const char *path, const pc_module *module, const char *driver_name,
                      struct kernel_table *table, pc_error *error)
{
	SCOPED(buffer) text = {0};
	struct kernel_driver driver = {driver_name, module->image_base};
	if (!file_read_all(path, &text, error))
		return false;
	if (!kallsyms_make_table(buffer_text(&text), driver_name ? &driver : NULL, &table->made, error))
		return fail_within(error, "%s", path);
	table->bytes = buffer_span(&table->made);
	return true;
}

static void close_module(void *handle)
{
	kernel_table_deinit(handle);
	free(handle);
}

static void *open_module(void *self, const pc_module *module, pc_error *error)
{
	struct plugin *plugin = self;
	// "[kernel]" is code outside any image, such as BPF programs. kallsyms does not say where those end.
	if (module->kind != PC_MODULE_KERNEL || !module->path || text_equal(module->path, "[kernel]"))
		return NULL;
	AUTO_FREE char *driver = driver_name_of(module->path);
	if (!driver && !text_starts_with(module->path, "[kernel.kallsyms]"))
		return NULL;
	struct kernel_table *table = NEW(struct kernel_table);
	if (plugin->kallsyms_path ? load_copy(plugin->kallsyms_path, module, driver, table, error)
	                          : running_kernel_load(&plugin->kernel, module, driver, table, error))
		return table;
	close_module(table);
	return NULL;
}

static void lookup(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	const struct kernel_table *table = handle;
	SCOPED(buffer) scratch = {0};
	for (size_t i = 0; i < count; i++) {
		struct kernel_function function;
		if (!kallsyms_find(table->bytes, rel_addrs[i], &function))
			continue;
		pc_symbol symbol = {.name = demangle(function.name, &scratch)};
		symbol.linkage_name = symbol.name == function.name ? NULL : function.name;
		pc_location location = {sizeof location, .function_start = function.start,
		                        .function_size = function.size, .symbols = &symbol, .symbol_count = 1};
		answer(context, i, &location);
	}
	mapped_file_evict(table->cached.bytes); // the core keeps the answers
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"kallsyms", "A copy of /proc/kallsyms from the boot in which another machine was recorded",
	     PC_OPTION_PATH, .flag = "--kallsyms"},
	};
	static const pc_symbolizer symbolizer = {sizeof symbolizer, .open = open_module, .lookup = lookup,
	                                         .close = close_module};
	static const pc_interface interfaces[] = {{PC_SYMBOLIZER, &symbolizer}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "symbol-kernel",
		.summary = "Names the code of the Linux kernel and its modules",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 30,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
