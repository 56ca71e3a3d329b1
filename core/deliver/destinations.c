#include "destinations.h"

#include "stream/places.h"
#include "stream/series.h"
#include "viewers.h"

static const char *const receivers[] = {PC_OUTPUT, PC_LISTENER};

struct instance *destinations_find_writer(const struct roster *roster, const char *path, bool takes_listener,
                                          pc_error *error)
{
	struct instance *best = NULL;
	size_t best_length = 0;
	SCOPED(buffer) known = {0};
	for (size_t i = 0; i <= takes_listener; i++) {
		vec_each (instance, roster_team(roster, receivers[i])) {
			const struct plugin *plugin = (*instance)->section->plugin;
			if (!plugin->about.extensions || *instance != roster_find(roster, plugin))
				continue;
			buffer_format(&known, " %s", plugin->about.extensions);
			size_t length = plugin_match_extension(plugin, path);
			best = length > best_length ? *instance : best;
			best_length = MAX(length, best_length);
		}
	}
	if (!best && text_equal(path, "-"))
		error_set(error,
		          "-o needs an extension; for standard output, write --set output-folded.path=- or the like");
	else if (!best)
		error_set(error, "no output plugin writes %s; end its name with one of:%s", path,
		          buffer_text(&known));
	return best;
}

static void add(struct destinations *destinations, struct instance *instance)
{
	vec_each (destination, &destinations->list)
		if (destination->instance == instance)
			return;
	const struct section *section = instance->section;
	const struct setting *path = plugin_writes_files(section->plugin) ? section_find(section, "path") : NULL;
	vec_push(
		&destinations->list,
		(struct destination){instance, path ? text_copy(setting_text(path, 0)) : NULL,
	                         .keeps_old = destinations->every_ns || (path && path->origin == ORIGIN_DEFAULT),
	                         .is_output = plugin_offers(section->plugin, PC_OUTPUT)});
}

// Merely setting an option, such as --per-cpu-threads, asks for no file. Nor does --no-top ask for that.
static bool is_asked_for(const struct section *section, enum origin least_origin)
{
	if (section->rank_in_ini && least_origin <= ORIGIN_INI)
		return true;
	if (plugin_writes_files(section->plugin))
		return section_find(section, "path")->origin == ORIGIN_COMMAND_LINE;
	vec_each (setting, &section->settings)
		if (setting->origin == ORIGIN_COMMAND_LINE &&
		    (setting->option->type != PC_OPTION_BOOL || setting->number))
			return true;
	return false;
}

static bool choose(struct destinations *destinations, pc_error *error)
{
	struct roster *roster = destinations->roster;
	vec_each (path, &destinations->plan->paths) {
		struct instance *model = destinations_find_writer(roster, *path, true, error);
		if (!model)
			return false;
		add(destinations, roster_copy_output(roster, model, *path));
		vec_last(&destinations->list)->keeps_old = destinations->every_ns;
	}
	for (size_t i = 0; i < COUNT_OF(receivers); i++)
		vec_each (instance, roster_team(roster, receivers[i]))
			if (is_asked_for((*instance)->section, destinations->plan->paths_origin))
				add(destinations, *instance);
	destinations->is_default = !destinations->list.count;
	vec_each (instance, roster_team(roster, PC_OUTPUT))
		if (destinations->is_default && ((*instance)->section->plugin->about.flags & PC_PLUGIN_DEFAULT))
			add(destinations, *instance);
	return destinations->list.count ||
	       fail(error, "no output plugin is in use; give -o FILE, and see `profcore plugins`");
}

static bool check_path(struct destinations *destinations, struct destination *destination, pc_error *error)
{
	const struct section *section = destination->instance->section;
	if (!destination->path)
		return !plugin_writes_files(section->plugin) || fail(error, "[%s] has an empty path", section->name);
	if (destinations->every_ns && destination->is_output) {
		char *pattern = series_pattern(destination->path,
		                               plugin_match_extension(section->plugin, destination->path), error);
		free(destination->path);
		destination->path = pattern;
		if (!pattern)
			return false;
		destinations->last_number = MAX(destinations->last_number, series_last_number(pattern));
	}
	for (const struct destination *other = destinations->list.items; other < destination; other++)
		if (other->path && place_is_same(other->path, destination->path))
			return fail(error, "two outputs would write %s; give each a path of its own", destination->path);
	return place_check(destination->path, error);
}

void destinations_drop(struct destinations *destinations, size_t index)
{
	struct destination *destination = &destinations->list.items[index];
	if (destination->stream)
		writer_deinit(destination->stream);
	free(destination->stream);
	free(destination->path);
	memmove(destination, destination + 1, (--destinations->list.count - index) * sizeof *destination);
}

bool destinations_choose(struct destinations *destinations, const char *const *inputs, size_t input_count,
                         pc_error *error)
{
	if (!choose(destinations, error) || !viewers_check(destinations, error))
		return false;
	for (size_t i = 0; i < input_count; i++) {
		// Loading a profile to look at it replaces neither that file nor an earlier recording.
		bool is_only_viewed =
			destinations->only_views || (input_count == 1 && viewers_find(destinations, inputs[i]));
		destinations->serves_input |= is_only_viewed && destinations->is_default;
		for (size_t k = destinations->list.count; k--;) {
			const char *path = destinations->list.items[k].path;
			bool is_input = path && place_is_same(path, inputs[i]);
			if (is_input && !destinations->is_default)
				return fail(error, "%s is both an input and an output; choose another path with -o", path);
			if (is_input || destinations->serves_input)
				destinations_drop(destinations, k);
		}
	}
	vec_each (destination, &destinations->list) {
		// Each file has its own clock and its own process ids, and one stream of events would mix them.
		if (input_count > 1 && destination->path && !destination->is_output)
			return fail(
				error,
				"%s can hold only one recording; convert each file by itself, or merge into another format",
				destination->path);
		if (!check_path(destinations, destination, error))
			return false;
	}
	return true;
}

void destinations_deinit(struct destinations *destinations)
{
	while (destinations->list.count) {
		// Now, as an output that sends may still be using the host's services. A symbolizer has modules open.
		struct instance *instance = vec_last(&destinations->list)->instance;
		if (!plugin_offers(instance->section->plugin, PC_SYMBOLIZER))
			instance_stop(instance);
		destinations_drop(destinations, destinations->list.count - 1);
	}
	vec_deinit(&destinations->list);
	vec_deinit(&destinations->listeners);
}
