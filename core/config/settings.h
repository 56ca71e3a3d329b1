// The value of every option: defaults, then the environment, the INI and the command line.
#pragma once

#include "catalog/catalog.h"

enum origin {
	ORIGIN_DEFAULT,
	ORIGIN_ENVIRONMENT,
	ORIGIN_INI,
	ORIGIN_COMMAND_LINE
};

// One thing that the user wrote.
struct assignment {
	const char *section;
	const char *key; // NULL for a section's heading
	const char *value;
	const char *place; // "profile.ini:12" or "--rate", for messages
	enum origin origin;
	bool to_all_instances;
};

typedef VEC(struct assignment) assignments;

typedef VEC(const char *) texts;

struct setting {
	const pc_option *option;
	texts texts;
	int64_t number;
	enum origin origin;
};

// A section of the core, or one instance of a plugin.
struct section {
	const char *name; // "record", "output-pprof" or "output-pprof:second"
	const char *summary;
	struct plugin *plugin;
	size_t rank_in_ini; // from 1; 0 when the INI does not name it
	VEC(struct setting) settings;
};

struct settings {
	struct arena arena;
	VEC(struct section *) sections; // the core's, then one for each plugin, then further instances
	const char *ini_folder;
	size_t named_count;
};

// Makes a section for each plugin, so the catalog must be complete.
bool settings_add_sections(struct settings *settings, const struct catalog *catalog, pc_error *error);
bool settings_apply(struct settings *settings, const struct assignment *assignment, pc_error *error);
// Once all is applied: what the options that are on imply.
bool settings_apply_implied(struct settings *settings, pc_error *error);
// A path in an INI starts at the INI's folder, or with ~/ at home. The caller frees the result.
char *settings_resolve_path(const struct settings *settings, const char *path, enum origin origin);
// Another instance with the same values, writing to `path`.
struct section *settings_copy_output(struct settings *settings, const struct section *original,
                                     const char *path);
void settings_deinit(struct settings *settings);

struct section *settings_find_section(const struct settings *settings, const char *name);
// `name` is SECTION.KEY. NULL when there is no such option.
const struct setting *settings_find(const struct settings *settings, const char *name);
const struct setting *section_find(const struct section *section, const char *key);

// These take NULL, and give NULL or 0 for what is unset.
const char *setting_text(const struct setting *setting, size_t index);
int64_t setting_number(const struct setting *setting);

bool section_is_enabled(const struct section *section);
// Whether any of its values came from there.
bool section_has_origin(const struct section *section, enum origin origin);
