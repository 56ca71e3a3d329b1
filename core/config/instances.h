// The plugins as a run uses them: one instance for each of the settings' sections.
#pragma once

#include "catalog/log.h"
#include "settings.h"

// It is loaded and created on first use.
struct instance {
	pc_host host;
	struct roster *roster;
	struct section *section;
	const struct plugin_tables *call;
	void *self;
	struct mutex mutex;
	enum {
		INSTANCE_IDLE,
		INSTANCE_READY,
		INSTANCE_FAILED
	} state;
	pc_error failure;
};

typedef VEC(struct instance *) instances;

// All the instances, and for each interface those that take part, in the order that they are tried.
struct roster {
	struct log *log;
	struct settings *settings;
	pc_host host; // what each instance gets a copy of
	struct mutex loader_mutex;
	instances all, none;
	VEC(struct team {
		const char *interface;
		instances members;
	}) teams;
};

void roster_init(struct roster *roster, struct log *log, struct settings *settings, pc_host host);
// Once the settings are complete. Reports the plugins that cannot be used.
bool roster_fill(struct roster *roster, pc_error *error);
void roster_deinit(struct roster *roster);
const instances *roster_team(const struct roster *roster, const char *interface);
void roster_enlist(struct roster *roster, const char *interface, struct instance *instance);
// The plugin's first instance.
struct instance *roster_find(const struct roster *roster, const struct plugin *plugin);
// Another instance with the same settings, writing to `path`.
struct instance *roster_copy_output(struct roster *roster, const struct instance *original, const char *path);

// Any thread may call these. A failure names the plugin, and is the same each time.
bool instance_start(struct instance *instance, pc_error *error);
// For a plugin that the run can do without: reports its failure once.
bool instance_try_start(struct instance *instance);
void instance_stop(struct instance *instance);
