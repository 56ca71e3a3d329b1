#include "backends.h"

#include "base/words.h"

static bool find_chosen(const struct roster *roster, const char *name, instances *candidates, pc_error *error)
{
	SCOPED(buffer) known = {0};
	AUTO_FREE char *full_name = text_format("backend-%s", name);
	vec_each (instance, &roster->all) {
		const struct plugin *plugin = (*instance)->section->plugin;
		const char *own_name = plugin->about.name, *short_name = text_after(own_name, "backend-");
		if ((names_match(own_name, full_name) || names_match(own_name, name)) &&
		    (plugin->problem || plugin_offers(plugin, PC_BACKEND))) {
			vec_push(candidates, *instance);
			return true;
		}
		if (plugin_offers(plugin, PC_BACKEND) && *instance == roster_find(roster, plugin))
			buffer_format(&known, " %s", short_name ? short_name : own_name);
	}
	return fail(error, "there is no backend %.200s; choose one of:%s", name, buffer_text(&known));
}

static bool find_candidates(const struct roster *roster, const char *chosen, instances *candidates,
                            pc_error *error)
{
	if (chosen)
		return find_chosen(roster, chosen, candidates, error);
	// The named ones come first.
	vec_each (backend, roster_team(roster, PC_BACKEND))
		if ((*backend)->section->rank_in_ini || !candidates->count ||
		    !candidates->items[0]->section->rank_in_ini)
			vec_push(candidates, *backend);
	return candidates->count || fail(error, "no backend is in use on this system; see `profcore plugins`");
}

// An option that the user gave for one backend, and that another would ignore in silence.
static const pc_option *option_lost_with(const struct instance *meant, const struct instance *used)
{
	vec_each (setting, &meant->section->settings)
		if (setting->origin == ORIGIN_COMMAND_LINE && setting->option->flag &&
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

static void warn_of_lost_options(const struct roster *roster, const struct instance *used)
{
	vec_each (other, roster_team(roster, PC_BACKEND)) {
		const pc_option *option = option_lost_with(*other, used);
		if (option)
			log_line(roster->log, PC_LOG_WARNING, "%s has no effect with %s", option->flag,
			         used->section->name);
	}
}

struct instance *backends_start(const struct roster *roster, const char *chosen, struct sink *sink,
                                const pc_recording *recording, pc_error *error)
{
	instances candidates = {0};
	struct instance *started = NULL;
	SCOPED(buffer) failures = {0};
	bool has_candidates = find_candidates(roster, chosen, &candidates, error);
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
		log_line(roster->log, PC_LOG_INFO, "using %s instead of %s", started->section->name,
		         buffer_text(&failures));
	if (started)
		warn_of_lost_options(roster, started);
	else if (has_candidates)
		error_set(error, "cannot record: %s", buffer_text(&failures));
	return started;
}
