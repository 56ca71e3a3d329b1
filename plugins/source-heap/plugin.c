#include "source.h"

static const pc_option options[] = {
	{.name = "heap",
     .help = "Also record who allocates memory, and what is still in use",
     .type = PC_OPTION_BOOL,
     .default_value = "yes",
     .flag = "--heap"},
	{.name = "interval",
     .help = "The mean number of bytes between samples; 1 records every allocation",
     .type = PC_OPTION_SIZE,
     .default_value = "512K",
     .minimum = 1,
     .maximum = INT64_C(1) << 40,
     .flag = "--heap-interval"},
	{.name = "stack_limit",
     .help = "The most stack to copy for one allocation",
     .type = PC_OPTION_SIZE,
     .default_value = "1M",
     .minimum = 4096,
     .maximum = 8 << 20},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "source-heap",
		.summary = "Samples a launched program's allocations, and follows them until they are freed",
		.interfaces = heap_interfaces,
		.priority = 50,
		PC_OPTIONS(options),
		.create = heap_create,
		.destroy = heap_destroy,
	};
	return &plugin;
}
