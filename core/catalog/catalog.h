// The plugins that are installed, by name. None is looked for in the working directory unasked.
#pragma once

#include "plugin.h"

struct catalog {
	VEC(struct plugin *) plugins; // sorted by name
	VEC(struct plugin *) replaced;
	VEC(const char *) folders;
	bool lacks_plugins; // the build left some out for want of a library
	struct arena arena;
};

// A file in the folder of bundled plugins, or NULL if profcore cannot tell where it is. The caller frees it.
char *catalog_bundled_path(const char *name);
// Finds the bundled plugins, and those on PROFCORE_PLUGIN_PATH.
void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);
// Its plugins replace earlier ones of the same name.
bool catalog_add_folder(struct catalog *catalog, const char *folder, pc_error *error);
// Loads the plugin, whatever its manifest says. NULL if it cannot be used.
struct plugin *catalog_add_file(struct catalog *catalog, const char *path, pc_error *error);
struct plugin *catalog_find(const struct catalog *catalog, const char *name);
