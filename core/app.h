// What lasts for one run of profcore: the settings, the plugins' instances, and the shared tables.
#pragma once

#include "locations.h"
#include "log.h"
#include "settings.h"

// One INI section's plugin. It is loaded and created on first use.
struct instance {
	pc_host host;
	struct app *app;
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

struct app {
	struct log log;
	struct catalog catalog;
	struct settings settings;
	struct modules modules;
	struct locations locations;
	struct mutex loader_mutex;
	const struct setting *source_map;
	uint64_t source_count; // recordings and files so far
	bool is_recording;
	instances all;
	instances active[INTERFACE_COUNT]; // those that take part, in the order that they are tried
	struct drain *live;                // while a live recording's listeners run
	_Atomic unsigned stops_handled;    // stop requests beyond these interrupt the current step
	_Atomic bool has_failed;           // something was reported, and the run went on without it
};

void app_init(struct app *app);
// Once the settings are complete. Reports the plugins that cannot be used.
bool app_configure(struct app *app, pc_error *error);
void app_deinit(struct app *app);
// Prints the failure, and makes the exit status 125.
void app_report(struct app *app, const pc_error *error);
// Warns of each of these keys of [record], or of any for NULL, that a flag has set in vain.
void app_warn_of_unused(struct app *app, const char *keys, const char *circumstance);
bool app_is_interrupted(const struct app *app);
// Starts a step that only a further stop request interrupts.
void app_begin_step(struct app *app);

struct instance *app_add_instance(struct app *app, struct section *section);
struct instance *app_find_instance(const struct app *app, const struct plugin *plugin);

// Any thread may call these. A failure names the plugin, and is the same each time.
bool instance_start(struct instance *instance, pc_error *error);
// For a plugin that the run can do without: reports its failure once.
bool instance_try_start(struct instance *instance);
void instance_stop(struct instance *instance);

void host_init(pc_host *host);
