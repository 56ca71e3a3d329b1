#include "base/text.h"
#include "encoder.h"

static bool write_profile(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	if (!text_ends_with(writer->path, ".pb"))
		writer->compress(writer);
	pprof_encode(self, profile, writer);
	return true;
}

static const pc_option options[] = {
	{.name = "path",
     .help = "The file to write; gzipped unless it ends in .pb",
     .type = PC_OPTION_PATH,
     .default_value = "cpu.pb.gz"},
	{.name = "thread_labels",
     .help = "Label each sample with process_name, thread_name, pid and tid",
     .type = PC_OPTION_BOOL,
     .default_value = "yes"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_output output = {sizeof output, 0, write_profile};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "output-pprof", .summary = "Writes a pprof profile",
		.interfaces = interfaces, .priority = 50,         .extensions = ".pb.gz .pprof .pb",
		PC_OPTIONS(options),
	};
	return &plugin;
}
