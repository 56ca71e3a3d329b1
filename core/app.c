#include "app.h"

#include "option.h"
#include "os/system.h"
#include "symbols.h"

void app_init(struct app *app)
{
	*app = (struct app){0};
	log_init(&app->log);
	catalog_init(&app->catalog);
	modules_init(&app->modules, symbols_close);
	locations_init(&app->locations, &app->modules);
	mutex_init(&app->loader_mutex);
}

struct instance *app_add_instance(struct app *app, struct section *section)
{
	struct instance *instance = NEW(struct instance);
	*instance = (struct instance){.app = app, .section = section, .call = &section->plugin->tables};
	host_init(&instance->host);
	mutex_init(&instance->mutex);
	vec_push(&app->all, instance);
	return instance;
}

struct instance *app_find_instance(const struct app *app, const struct plugin *plugin)
{
	vec_each (instance, &app->all)
		if ((*instance)->section->plugin == plugin)
			return *instance;
	return NULL;
}

static bool takes_part(const struct section *section, enum interface interface)
{
	const struct plugin *plugin = section->plugin;
	if (plugin->problem || !plugin->offers[interface] || !section_is_enabled(section))
		return false;
	bool is_picked_later = interface == INTERFACE_IMPORTER || interface == INTERFACE_OUTPUT ||
	                       interface == INTERFACE_LISTENER || interface == INTERFACE_DOCTOR;
	return is_picked_later || (plugin->about.flags & PC_PLUGIN_DEFAULT) || section->rank_in_ini ||
	       section_has_source(section, SOURCE_ENVIRONMENT) ||
	       section_has_source(section, SOURCE_COMMAND_LINE);
}

// Those that the INI names go first, in its order.
static int compare_turns(const void *a, const void *b)
{
	const struct section *x = (*(struct instance *const *)a)->section,
						 *y = (*(struct instance *const *)b)->section;
	if (x->rank_in_ini != y->rank_in_ini)
		return COMPARE(x->rank_in_ini - 1, y->rank_in_ini - 1);
	int by_priority = COMPARE(y->plugin->about.priority, x->plugin->about.priority);
	return by_priority ? by_priority : strcmp(x->name, y->name);
}

static bool report_unusable(struct app *app, const struct section *section, pc_error *error)
{
	const struct plugin *plugin = section->plugin;
	if (!plugin->problem || !section_is_enabled(section))
		return true;
	// One INI serves every system, but a file that was asked for must not go missing in silence.
	if (plugin->is_elsewhere && section->rank_in_ini && text_starts_with(plugin->about.name, "output-"))
		return fail(error, "%s; install the libraries that it needs and build again", plugin->problem);
	if (plugin->is_elsewhere && !section->rank_in_ini)
		return true;
	log_line(&app->log, plugin->is_elsewhere ? PC_LOG_DETAIL : PC_LOG_WARNING, "%s", plugin->problem);
	if (section->rank_in_ini && !plugin->is_elsewhere)
		app->has_failed = true;
	return true;
}

// What an option's type alone cannot tell.
static bool check_values(struct app *app, pc_error *error)
{
	const struct settings *settings = &app->settings;
	vec_each (rule, &app->source_map->texts)
		if (!strchr(*rule + 1, '='))
			return fail(error, "source_map takes FROM=TO, such as /build/app=/home/me/app, and not %s",
			            *rule);
	const struct setting *folders = settings_find(settings, "profcore.symbol_dir");
	struct file_info info;
	vec_each (folder, &folders->texts)
		if (folders->source == SOURCE_COMMAND_LINE && !file_info_get(*folder, &info))
			log_line(&app->log, PC_LOG_WARNING, "the symbol folder %s does not exist", *folder);
	int64_t to_ns = settings_number(settings, "filter.to");
	if (to_ns && to_ns <= settings_number(settings, "filter.from"))
		return fail(error, "--to must be later than --from; both count from the profile's start");
	return true;
}

bool app_configure(struct app *app, pc_error *error)
{
	const struct settings *settings = &app->settings;
	app->log.most_detailed = settings_number(settings, "profcore.verbose") ? PC_LOG_DETAIL
	                         : settings_number(settings, "profcore.quiet") ? PC_LOG_WARNING
	                                                                       : PC_LOG_INFO;
	app->source_map = settings_find(settings, "profcore.source_map");
	if (!check_values(app, error))
		return false;
	vec_each (section, &settings->sections) {
		if (!(*section)->plugin)
			continue;
		if (!report_unusable(app, *section, error))
			return false;
		struct instance *instance = app_add_instance(app, *section);
		for (enum interface i = 0; i < INTERFACE_COUNT; i++)
			if (takes_part(*section, i))
				vec_push(&app->active[i], instance);
	}
	for (enum interface i = 0; i < INTERFACE_COUNT; i++)
		vec_sort(&app->active[i], compare_turns);
	return true;
}

void app_deinit(struct app *app)
{
	// Symbolizers' handles close with their modules, so the modules go before the instances.
	locations_deinit(&app->locations);
	vec_each (instance, &app->all)
		instance_stop(*instance);
	vec_each (instance, &app->all) {
		mutex_deinit(&(*instance)->mutex);
		free(*instance);
	}
	vec_deinit(&app->all);
	for (enum interface i = 0; i < INTERFACE_COUNT; i++)
		vec_deinit(&app->active[i]);
	mutex_deinit(&app->loader_mutex);
	modules_deinit(&app->modules);
	settings_deinit(&app->settings);
	catalog_deinit(&app->catalog);
	log_deinit(&app->log);
}

void app_report(struct app *app, const pc_error *error)
{
	log_line(&app->log, PC_LOG_WARNING, "%s", error->message);
	app->has_failed = true;
}

void app_warn_of_unused(struct app *app, const char *keys, const char *circumstance)
{
	vec_each (setting, &settings_find_section(&app->settings, "record")->settings)
		if (setting->source == SOURCE_COMMAND_LINE && (!keys || words_contain(keys, setting->option->name)))
			log_line(&app->log, PC_LOG_WARNING, "%s has no effect %s", strstr(setting->option->flag, "--"),
			         circumstance);
}

bool app_is_interrupted(const struct app *app)
{
	return requests_get().stop_count > app->stops_handled;
}

void app_begin_step(struct app *app)
{
	app->stops_handled = requests_get().stop_count;
}

static bool create(struct instance *instance, pc_error *error)
{
	struct plugin *plugin = instance->section->plugin;
	mutex_lock(&instance->app->loader_mutex);
	bool is_loaded = plugin_load(plugin);
	mutex_unlock(&instance->app->loader_mutex);
	if (!is_loaded)
		return fail(error, "%s", plugin->problem);
	log_line(&instance->app->log, PC_LOG_DETAIL, "using %s", plugin->path);
	instance->self = &instance->host;
	error_set(error, "it gave no reason");
	return !plugin->about.create || plugin->about.create(&instance->host, &instance->self, error) ||
	       fail_within(error, "%s failed to start", instance->section->name);
}

static bool start(struct instance *instance, bool reports)
{
	LOCKED(&instance->mutex);
	if (instance->state == INSTANCE_IDLE) {
		instance->state = create(instance, &instance->failure) ? INSTANCE_READY : INSTANCE_FAILED;
		if (instance->state == INSTANCE_FAILED && reports)
			app_report(instance->app, &instance->failure);
	}
	return instance->state == INSTANCE_READY;
}

bool instance_start(struct instance *instance, pc_error *error)
{
	return start(instance, false) || fail(error, "%s", instance->failure.message);
}

bool instance_try_start(struct instance *instance)
{
	return start(instance, true);
}

void instance_stop(struct instance *instance)
{
	const pc_plugin *about = &instance->section->plugin->about;
	if (instance->state == INSTANCE_READY && about->destroy)
		about->destroy(instance->self);
	instance->state = INSTANCE_IDLE;
}
