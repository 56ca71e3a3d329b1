#include "php.h"

#include <profcore/profcore.h>

static void *open_reader(void *self, const pc_runtime_process *process)
{
	struct php *php = NEW(struct php);
	*php = (struct php){process, interpreter_code_find(process, "execute_ex", "php"), .locations = {process}};
	php->collector.start = process->find_symbol(process, "zend_gc_collect_cycles", &php->collector.size);
	return php;
}

static void close_reader(void *reader)
{
	struct php *php = reader;
	location_cache_deinit(&php->locations);
	function_cache_deinit(&php->functions);
	free(php);
}

static uint32_t role(void *reader, uint64_t abs_addr)
{
	const struct php *php = reader;
	return abs_addr - php->collector.start < php->collector.size
	           ? PC_CODE_FOREIGN
	           : interpreter_code_role(&php->code, abs_addr);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const char *const symbols[] = {"zend_execute", NULL};
	static const pc_runtime runtime = {
		sizeof runtime,
		.name = "PHP",
		.symbols = symbols,
		.open = open_reader,
		.close = close_reader,
		.step = php_step,
		.plan_capture = php_plan_capture,
		.read_frames = php_read_frames,
		.role = role,
	};
	static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "runtime-php",      .summary = "Reads the frames of PHP 8.0 to 8.5",
		.interfaces = interfaces, .flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
