#include "backends.h"

#include "option.h"

static bool find_chosen(struct app *app, const char *name, instances *candidates, pc_error *error)
{
	struct plugin *plugin = catalog_find_kind(&app->catalog, "backend", name);
	if (plugin && (plugin->problem || plugin->offers[INTERFACE_BACKEND])) {
		vec_push(candidates, app_find_instance(app, plugin));
		return true;
	}
	SCOPED(buffer) known = {0};
	vec_each (other, &app->catalog.plugins) {
		const char *short_name = text_after((*other)->about.name, "backend-");
		if ((*other)->offers[INTERFACE_BACKEND])
			buffer_format(&known, " %s", short_name ? short_name : (*other)->about.name);
	}
	return fail(error, "there is no backend %.200s; choose one of:%s", name, buffer_text(&known));
}

static bool find_candidates(struct app *app, instances *candidates, pc_error *error)
{
	const char *chosen = settings_text(&app->settings, "record.backend", 0);
	if (chosen)
		return find_chosen(app, chosen, candidates, error);
	// The named ones come first.
	vec_each (backend, &app->active[INTERFACE_BACKEND])
		if ((*backend)->section->rank_in_ini || !candidates->count ||
		    !candidates->items[0]->section->rank_in_ini)
			vec_push(candidates, *backend);
	return candidates->count || fail(error, "no backend is in use on this system; see `profcore plugins`");
}

// An option that the user gave for one backend, and that another would ignore in silence.
static const pc_option *option_lost_with(const struct instance *meant, const struct instance *used)
{
	vec_each (setting, &meant->section->settings)
		if (setting->source == SOURCE_COMMAND_LINE && setting->option->flag &&
		    !section_find(used->section, setting->option->name))
			return setting->option;
	return NULL;
}

static bool try_backend(struct instance *backend, struct sink *sink, const pc_recording *recording,
                        pc_error *error)
{
	if (!instance_start(backend, error))
		return false;
	sink->producer = backend->section->name;
	error_set(error, "it gave no reason");
	if (backend->call->backend.start(backend->self, recording, error))
		return true;
	sink_close_splits(sink);
	return fail_within(error, "%s", backend->section->name);
}

static void warn_of_lost_options(struct app *app, const struct instance *used)
{
	vec_each (other, &app->active[INTERFACE_BACKEND]) {
		const pc_option *option = option_lost_with(*other, used);
		if (option)
			log_line(&app->log, PC_LOG_WARNING, "%s has no effect with %s", option->flag,
			         used->section->name);
	}
}

struct instance *backends_start(struct app *app, struct sink *sink, const pc_recording *recording,
                                pc_error *error)
{
	instances candidates = {0};
	struct instance *started = NULL;
	SCOPED(buffer) failures = {0};
	bool has_candidates = find_candidates(app, &candidates, error);
	vec_each (backend, &candidates) {
		if (started || option_lost_with(candidates.items[0], *backend))
			continue;
		if (try_backend(*backend, sink, recording, error))
			started = *backend;
		else
			buffer_format(&failures, "%s%s", failures.size ? ". " : "", error->message);
	}
	vec_deinit(&candidates);
	if (started && failures.size)
		log_line(&app->log, PC_LOG_INFO, "using %s instead of %s", started->section->name,
		         buffer_text(&failures));
	if (started)
		warn_of_lost_options(app, started);
	else if (has_candidates)
		error_set(error, "cannot record: %s", buffer_text(&failures));
	return started;
}
