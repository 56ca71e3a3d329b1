// One plugin file: what it says of itself, from its manifest or its descriptor, and its functions
// once it is loaded.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include <profcore/profcore.h>

// The tables that the core itself calls, in its own shapes.
struct plugin_tables {
	pc_backend backend;
	pc_companion companion;
	pc_importer importer;
	pc_unwinder unwinder;
	pc_locator locator;
	pc_symbolizer symbolizer;
	pc_output output;
	pc_listener listener;
	pc_viewer viewer;
	pc_command command;
	pc_source source;
	pc_selector selector;
	pc_stage stage;
	pc_inspector inspector;
	pc_summary summary;
};

struct plugin {
	struct arena arena;
	const char *path;
	const char *problem; // why it cannot be used, or NULL
	bool was_not_built;  // bundled, but not built for this system
	bool is_loaded;
	pc_plugin about;              // its functions are set only once it is loaded
	VEC(pc_interface) interfaces; // their tables are set only once it is loaded
	VEC(pc_option) options;       // the declared ones, then those that every plugin has
	struct plugin_tables tables;
};

// Knows only its path, and the name that the path gives.
struct plugin *plugin_create(const char *path);
void plugin_destroy(struct plugin *plugin);
// Loads and checks it. A failure is kept in `problem`.
bool plugin_load(struct plugin *plugin);
// Appends the options that plugins have without declaring them.
void plugin_add_common_options(struct plugin *plugin);
// NULL for an interface that it does not offer.
const pc_interface *plugin_offers(const struct plugin *plugin, const char *id);
bool plugin_writes_files(const struct plugin *plugin);
// The length of the longest of its extensions that `path` ends with, before any ".gz"; or 0.
size_t plugin_match_extension(const struct plugin *plugin, const char *path);

// A manifest lets the core know a plugin without loading it and its libraries.
bool manifest_read(struct plugin *plugin);
bool manifest_write(const struct plugin *plugin, pc_error *error);
