#include "settings.h"

#include "core_options.h"
#include "os/file.h"
#include "os/system.h"

char *settings_resolve_path(const struct settings *settings, const char *path, enum origin origin)
{
	if (origin != ORIGIN_INI || text_equal(path, "-"))
		return text_copy(path);
	const char *home = text_starts_with(path, "~/") ? system_variable("HOME") : NULL;
	return home ? path_join(home, path + 2) : path_join(settings->ini_folder, path);
}

static bool add_value(struct settings *settings, struct setting *setting, const char *text, pc_error *error)
{
	const pc_option *option = setting->option;
	for (struct word choice = {option->choices}; word_next(&choice);) {
		const char *spelled = arena_text_n(&settings->arena, choice.text, choice.length);
		text = names_match(text, spelled) ? spelled : text;
	}
	if (!option_parse(option, text, &setting->number, error))
		return option->flags & PC_OPTION_SECRET
		           ? fail_within(error, "bad value for %s", option->name)
		           : fail_within(error, "bad value \"%.200s\" for %s", text, option->name);
	vec_push(&setting->texts, arena_text(&settings->arena, text));
	return true;
}

static bool assign(struct settings *settings, struct setting *setting, const char *text, enum origin origin,
                   pc_error *error)
{
	const pc_option *option = setting->option;
	bool adds = (option->flags & PC_OPTION_LIST) &&
	            (origin == setting->origin || (option->flags & OPTION_ACCUMULATES));
	if (!adds || !*text)
		setting->texts.count = 0;
	setting->origin = origin;
	// An empty value unsets text, and a number that has no default.
	if (!*text && (option->type <= PC_OPTION_PATH || !option->default_value)) {
		setting->number = 0;
		return true;
	}
	if (option->type == PC_OPTION_PATH) {
		AUTO_FREE char *path = settings_resolve_path(settings, text, origin);
		return add_value(settings, setting, path, error);
	}
	// Between numbers white space separates too, for what pidof and pgrep print.
	const char *separators = text[strspn(text, "0123456789, \n")] ? "," : ", \n";
	for (const char *end; (option->flags & OPTION_COMMAS) && (end = strpbrk(text, separators));) {
		if (!add_value(settings, setting, arena_text_n(&settings->arena, text, (size_t)(end - text)), error))
			return false;
		text = end + strspn(end, separators);
	}
	return add_value(settings, setting, text, error);
}

static struct section *add_section(struct settings *settings, const char *name, const char *summary)
{
	struct section *section = arena_alloc(&settings->arena, 1, sizeof *section);
	*section = (struct section){.name = arena_text(&settings->arena, name), .summary = summary};
	vec_push(&settings->sections, section);
	return section;
}

static bool add_defaults(struct settings *settings, struct section *section, const pc_option *options,
                         size_t count, pc_error *error)
{
	for (size_t i = 0; i < count; i++) {
		const pc_option *option = &options[i];
		vec_push(&section->settings, (struct setting){.option = option});
		struct setting *setting = vec_last(&section->settings);
		if (option->default_value && !assign(settings, setting, option->default_value, ORIGIN_DEFAULT, error))
			return fail_within(error, "a default of %s", section->name);
		const char *inherited = option->environment ? system_variable(option->environment) : NULL;
		if (inherited && !assign(settings, setting, inherited, ORIGIN_ENVIRONMENT, error))
			return fail_within(error, "%s", option->environment);
	}
	return true;
}

static struct section *add_instance(struct settings *settings, struct plugin *plugin, const char *name,
                                    pc_error *error)
{
	struct section *section = add_section(settings, name, plugin->about.summary);
	section->plugin = plugin;
	if (!plugin->options.count)
		plugin_add_common_options(plugin); // even one that is broken can be disabled
	return add_defaults(settings, section, plugin->options.items, plugin->options.count, error) ? section
	                                                                                            : NULL;
}

bool settings_add_sections(struct settings *settings, const struct catalog *catalog, pc_error *error)
{
	for (const struct option_table *table = core_sections; table < core_sections + CORE_SECTION_COUNT;
	     table++)
		if (!add_defaults(settings, add_section(settings, table->section, table->summary), table->options,
		                  table->count, error))
			return false;
	vec_each (plugin, &catalog->plugins)
		if (!add_instance(settings, *plugin, (*plugin)->about.name, error))
			return false;
	return true;
}

static struct section *section_for(struct settings *settings, const char *name, pc_error *error)
{
	struct section *section = settings_find_section(settings, name);
	if (section)
		return section;
	AUTO_FREE char *base_name = text_copy_n(name, strcspn(name, ":"));
	struct section *base = settings_find_section(settings, base_name);
	if (base && base->plugin)
		return add_instance(settings, base->plugin, name, error);
	struct nearest nearest = {base_name};
	vec_each (known, &settings->sections)
		nearest_consider(&nearest, (*known)->name, strlen((*known)->name));
	error_set(error,
	          "there is no section or plugin [%.200s]; did you mean [%s]? `profcore plugins` lists what is "
	          "installed, and plugin_dir adds more",
	          name, nearest.name);
	return NULL;
}

static bool refuse_key(const struct settings *settings, const struct section *section, const char *key,
                       pc_error *error)
{
	for (size_t i = 0; i < CORE_SECTION_COUNT; i++)
		if (section_find(settings->sections.items[i], key))
			return fail(error, "[%s] has no key %s; it belongs under [%s]", section->name, key,
			            settings->sections.items[i]->name);
	struct nearest nearest = {key};
	vec_each (setting, &section->settings)
		nearest_consider(&nearest, setting->option->name, strlen(setting->option->name));
	return fail(error, "[%s] has no key %.200s; did you mean %s?", section->name, key, nearest.name);
}

static bool apply(struct settings *settings, const struct assignment *assignment, pc_error *error)
{
	struct section *section = section_for(settings, assignment->section, error);
	if (!section)
		return false;
	if (assignment->origin == ORIGIN_INI && !section->rank_in_ini)
		section->rank_in_ini = ++settings->named_count;
	if (!assignment->key)
		return true;
	// The keys of a plugin that cannot be loaded are unknown, and the plugin is what gets reported.
	const struct setting *old = section_find(section, assignment->key);
	if (!old)
		return (section->plugin && section->plugin->problem) ||
		       refuse_key(settings, section, assignment->key, error);
	if (assignment->origin == ORIGIN_INI && old->origin == ORIGIN_INI && section->plugin &&
	    plugin_writes_files(section->plugin) && text_equal(old->option->name, "path"))
		return fail(error, "[%s] has a path already; for a second file, add a section [%s:NAME]",
		            section->name, section->plugin->about.name);
	vec_each (other, &settings->sections) {
		bool is_sibling =
			assignment->to_all_instances && section->plugin && (*other)->plugin == section->plugin;
		if ((*other == section || is_sibling) &&
		    !assign(settings, (struct setting *)section_find(*other, assignment->key), assignment->value,
		            assignment->origin, error))
			return false;
	}
	return true;
}

bool settings_apply(struct settings *settings, const struct assignment *assignment, pc_error *error)
{
	return apply(settings, assignment, error) || fail_within(error, "%s", assignment->place);
}

static bool apply_implied(struct settings *settings, const struct setting *cause, pc_error *error)
{
	for (struct word word = {cause->option->implies}; cause->number && word_next(&word);) {
		AUTO_FREE char *name = text_copy_n(word.text, word.length);
		char *equals = strchr(name, '=');
		if (!equals)
			return fail(error, "the option %s implies %s, which is not SECTION.KEY=VALUE",
			            cause->option->name, name);
		*equals = '\0';
		struct setting *effect = (struct setting *)settings_find(settings, name);
		if (effect && effect->origin < cause->origin &&
		    !assign(settings, effect, equals + 1, cause->origin, error))
			return fail_within(error, "what %s implies", cause->option->name);
	}
	return true;
}

bool settings_apply_implied(struct settings *settings, pc_error *error)
{
	vec_each (section, &settings->sections)
		vec_each (setting, &(*section)->settings)
			if (!apply_implied(settings, setting, error))
				return false;
	return true;
}

struct section *settings_copy_output(struct settings *settings, const struct section *original,
                                     const char *path)
{
	struct section *copy = add_section(settings, original->name, original->summary);
	copy->plugin = original->plugin;
	vec_each (setting, &original->settings) {
		struct setting same = {
			.option = setting->option, .number = setting->number, .origin = setting->origin};
		if (text_equal(setting->option->name, "path"))
			vec_push(&same.texts, path);
		else
			vec_each (text, &setting->texts)
				vec_push(&same.texts, *text);
		vec_push(&copy->settings, same);
	}
	return copy;
}

void settings_deinit(struct settings *settings)
{
	vec_each (section, &settings->sections) {
		vec_each (setting, &(*section)->settings)
			vec_deinit(&setting->texts);
		vec_deinit(&(*section)->settings);
	}
	vec_deinit(&settings->sections);
	arena_deinit(&settings->arena);
}

struct section *settings_find_section(const struct settings *settings, const char *name)
{
	vec_each (section, &settings->sections)
		if (names_match((*section)->name, name))
			return *section;
	return NULL;
}

const struct setting *settings_find(const struct settings *settings, const char *name)
{
	const char *dot = strrchr(name, '.');
	if (!dot)
		return NULL;
	AUTO_FREE char *section_name = text_copy_n(name, (size_t)(dot - name));
	const struct section *section = settings_find_section(settings, section_name);
	return section ? section_find(section, dot + 1) : NULL;
}

const struct setting *section_find(const struct section *section, const char *key)
{
	vec_each (setting, &section->settings)
		if (names_match(setting->option->name, key))
			return setting;
	return NULL;
}

const char *setting_text(const struct setting *setting, size_t index)
{
	return setting && index < setting->texts.count ? setting->texts.items[index] : NULL;
}

int64_t setting_number(const struct setting *setting)
{
	return setting ? setting->number : 0;
}

bool section_is_enabled(const struct section *section)
{
	return setting_number(section_find(section, "enabled"));
}

bool section_has_origin(const struct section *section, enum origin origin)
{
	vec_each (setting, &section->settings)
		if (setting->origin == origin)
			return true;
	return false;
}
