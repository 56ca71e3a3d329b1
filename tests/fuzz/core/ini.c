// An INI from its bytes to checked values. That includes the gzip and UTF-16 layer that importers share.
#include "base/text.h"
#include "config/settings.h"
#include "inifile/ini_file.h"
#include <sys/mman.h>
#include <unistd.h>

static void add_output_plugin(struct catalog *catalog)
{
	struct plugin *plugin = plugin_create("output-a.so");
	plugin->about.extensions = ".a";
	vec_push(&plugin->interfaces, (pc_interface){PC_OUTPUT});
	vec_push(&plugin->options, (pc_option){"mode", .choices = "fast slow"});
	plugin_add_common_options(plugin);
	vec_push(&catalog->plugins, plugin);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int descriptor = memfd_create("ini", 0);
	if (write(descriptor, data, size) != (ssize_t)size)
		abort();
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", descriptor);
	SCOPED(catalog) catalog = {0};
	SCOPED(settings) settings = {.ini_folder = "folder"};
	ini_entries list = {0};
	pc_error error;
	add_output_plugin(&catalog);
	if (!settings_add_sections(&settings, &catalog, &error))
		abort();
	bool is_valid = ini_read(path, &settings.arena, &list, &error);
	vec_each (entry, &list) {
		struct assignment assignment = {entry->section, entry->key, entry->value, entry->place, ORIGIN_INI};
		is_valid = is_valid && settings_apply(&settings, &assignment, &error);
	}
	vec_deinit(&list);
	close(descriptor);
	return 0;
}
