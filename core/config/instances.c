#include "instances.h"

#include "base/text.h"
#include "base/words.h"

// The core picks among these by a file's name or content, and doctors are always asked.
static const char always_ready[] = PC_IMPORTER " " PC_OUTPUT " " PC_LISTENER " " PC_DOCTOR;

void roster_init(struct roster *roster, struct log *log, struct settings *settings, pc_host host)
{
	*roster = (struct roster){log, settings, host};
	mutex_init(&roster->loader_mutex);
}

static struct instance *add_instance(struct roster *roster, struct section *section)
{
	struct instance *instance = NEW(struct instance);
	*instance = (struct instance){roster->host, roster, section, &section->plugin->tables};
	mutex_init(&instance->mutex);
	vec_push(&roster->all, instance);
	return instance;
}

struct instance *roster_copy_output(struct roster *roster, const struct instance *original, const char *path)
{
	return add_instance(roster, settings_copy_output(roster->settings, original->section, path));
}

struct instance *roster_find(const struct roster *roster, const struct plugin *plugin)
{
	vec_each (instance, &roster->all)
		if ((*instance)->section->plugin == plugin)
			return *instance;
	return NULL;
}

const instances *roster_team(const struct roster *roster, const char *interface)
{
	vec_each (team, &roster->teams)
		if (text_equal(team->interface, interface))
			return &team->members;
	return &roster->none;
}

static bool takes_part(const struct section *section, const char *interface)
{
	const struct plugin *plugin = section->plugin;
	return !plugin->problem && section_is_enabled(section) &&
	       (words_contain(always_ready, interface) || (plugin->about.flags & PC_PLUGIN_DEFAULT) ||
	        section->rank_in_ini || section_has_origin(section, ORIGIN_ENVIRONMENT) ||
	        section_has_origin(section, ORIGIN_COMMAND_LINE));
}

void roster_enlist(struct roster *roster, const char *interface, struct instance *instance)
{
	if (roster_team(roster, interface) == &roster->none)
		vec_push(&roster->teams, (struct team){interface});
	vec_each (team, &roster->teams)
		if (text_equal(team->interface, interface))
			vec_push(&team->members, instance);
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

static bool report_unusable(struct log *log, const struct section *section, pc_error *error)
{
	const struct plugin *plugin = section->plugin;
	if (!plugin->problem || !section_is_enabled(section))
		return true;
	// One INI serves every system, but a file that was asked for must not go missing in silence.
	if (plugin->was_not_built && section->rank_in_ini && text_starts_with(plugin->about.name, "output-"))
		return fail(error, "%s; install the libraries that it needs and build again", plugin->problem);
	if (plugin->was_not_built && !section->rank_in_ini)
		return true;
	log_line(log, plugin->was_not_built ? PC_LOG_DETAIL : PC_LOG_WARNING, "%s", plugin->problem);
	if (section->rank_in_ini && !plugin->was_not_built)
		log->has_failed = true;
	return true;
}

bool roster_fill(struct roster *roster, pc_error *error)
{
	vec_each (section, &roster->settings->sections) {
		if (!(*section)->plugin)
			continue;
		if (!report_unusable(roster->log, *section, error))
			return false;
		struct instance *instance = add_instance(roster, *section);
		vec_each (interface, &(*section)->plugin->interfaces)
			if (takes_part(*section, interface->id))
				roster_enlist(roster, interface->id, instance);
	}
	vec_each (team, &roster->teams)
		vec_sort(&team->members, compare_turns);
	return true;
}

void roster_deinit(struct roster *roster)
{
	vec_each (instance, &roster->all)
		instance_stop(*instance);
	vec_each (instance, &roster->all) {
		mutex_deinit(&(*instance)->mutex);
		free(*instance);
	}
	vec_deinit(&roster->all);
	vec_each (team, &roster->teams)
		vec_deinit(&team->members);
	vec_deinit(&roster->teams);
	mutex_deinit(&roster->loader_mutex);
}

static bool create(struct instance *instance, pc_error *error)
{
	struct plugin *plugin = instance->section->plugin;
	mutex_lock(&instance->roster->loader_mutex);
	bool is_loaded = plugin_load(plugin);
	mutex_unlock(&instance->roster->loader_mutex);
	if (!is_loaded)
		return fail(error, "%s", plugin->problem);
	log_line(instance->roster->log, PC_LOG_DETAIL, "using %s", plugin->path);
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
			log_failure(instance->roster->log, &instance->failure);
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
