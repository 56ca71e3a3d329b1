#include "command_line.h"

#include "config/core_options.h"
#include "inifile/ini_file.h"
#include "os/file.h"

static const char core_subcommands[] = "record import load plugins config";
static const char fixed_flags[] = "-c --config --set -h --help -V --version";

// perf's flags, and what to write instead.
static const char *const perf_habits[][2] = {
	{"-F --freq", "for the samples per second, write --rate 99"},
	{"-g --call-graph", "leave it out, as profcore always records whole stacks"},
	{"-e", "write --event NAME"},
	{"-t --tid", "attach with -p PID, and keep one thread with --thread TID"},
	{"-G", "write -a --cgroup PATH"},
	{"-D", "write --delay TIME"},
	{"-C --cpu --all-cpus", "-a records every CPU"},
	{"-i --input --stdio", "to read a profile, write profcore import FILE --report"},
};

struct parser {
	struct command_line *line;
	struct catalog *catalog;
	struct settings *settings;
	char **next;
	assignments from_ini, from_flags;
	bool has_ini;
};

// What one flag sets. Several plugins may answer to the same one.
struct flag_use {
	const char *section;
	const pc_option *option;
	bool is_negated;
};

struct flag_search {
	const char *flag;
	VEC(struct flag_use) uses;
	struct nearest nearest;
};

static void flag_search_deinit(struct flag_search *search)
{
	vec_deinit(&search->uses);
}

static void search_options(struct flag_search *search, const char *section, const pc_option *options,
                           size_t count)
{
	const char *negated_name = text_after(search->flag, "--no-");
	AUTO_FREE char *positive = negated_name ? text_format("--%s", negated_name) : NULL;
	for (size_t i = 0; i < count; i++) {
		const pc_option *option = &options[i];
		if (words_contain(option->flag, search->flag))
			vec_push(&search->uses, (struct flag_use){section, option, false});
		else if (positive && option->type == PC_OPTION_BOOL && words_contain(option->flag, positive))
			vec_push(&search->uses, (struct flag_use){section, option, true});
		for (struct word word = {option->flag}; word_next(&word);)
			nearest_consider(&search->nearest, word.text, word.length);
	}
}

static void search_flag(const struct parser *parser, struct flag_search *search)
{
	search->nearest.wanted = search->flag;
	// A subcommand's own flags hide all others of the same name.
	const struct plugin *provider = parser->line->provider;
	if (provider)
		search_options(search, provider->about.name, provider->options.items, provider->options.count);
	if (search->uses.count)
		return;
	for (size_t i = 0; i < CORE_SECTION_COUNT; i++)
		search_options(search, core_sections[i].section, core_sections[i].options, core_sections[i].count);
	if (search->uses.count)
		return;
	vec_each (plugin, &parser->catalog->plugins)
		if (!plugin_offers(*plugin, PC_COMMAND))
			search_options(search, (*plugin)->about.name, (*plugin)->options.items, (*plugin)->options.count);
	for (struct word word = {fixed_flags}; word_next(&word);)
		nearest_consider(&search->nearest, word.text, word.length);
}

// Plugin folders count at once, as later flags and sections may belong to their plugins.
static bool add_plugin_folder(struct parser *parser, const struct assignment *assignment, pc_error *error)
{
	if (!assignment->key || !names_match(assignment->section, "profcore") ||
	    !names_match(assignment->key, "plugin_dir") || !*assignment->value)
		return true;
	AUTO_FREE char *folder = settings_resolve_path(parser->settings, assignment->value, assignment->origin);
	return catalog_add_folder(parser->catalog, folder, error) || fail_within(error, "%s", assignment->place);
}

static bool add_assignment(struct parser *parser, struct assignment assignment, pc_error *error)
{
	assignment.origin = ORIGIN_COMMAND_LINE;
	vec_push(&parser->from_flags, assignment);
	return add_plugin_folder(parser, &assignment, error);
}

static bool take_config(struct parser *parser, const char *path, pc_error *error)
{
	if (parser->has_ini)
		return fail(error, "-c was given twice; keep one INI, and override it with --set");
	parser->has_ini = true;
	AUTO_FREE char *folder = path_folder(path);
	parser->settings->ini_folder =
		text_equal(folder, ".") ? "" : arena_text(&parser->settings->arena, folder);
	ini_entries entries = {0};
	bool is_good = ini_read(path, &parser->settings->arena, &entries, error);
	vec_each (entry, &entries) {
		struct assignment assignment = {entry->section, entry->key, entry->value, entry->place, ORIGIN_INI};
		vec_push(&parser->from_ini, assignment);
		is_good = is_good && add_plugin_folder(parser, &assignment, error);
	}
	vec_deinit(&entries);
	return is_good;
}

static bool take_set(struct parser *parser, const char *text, pc_error *error)
{
	char *section = arena_text_n(&parser->settings->arena, text, strcspn(text, "="));
	const char *equals = text + strlen(section);
	char *dot = strrchr(section, '.');
	if (!dot || !*equals)
		return fail(error, "--set takes SECTION.KEY=VALUE, such as record.rate=99");
	*dot = '\0';
	return add_assignment(parser, (struct assignment){section, dot + 1, equals + 1, "--set"}, error);
}

// *attached is what followed "=" or a short flag's letter. Using it sets it to NULL.
static const char *take_value(struct parser *parser, const char *flag, const char **attached, pc_error *error)
{
	const char *value = *attached ? *attached : *parser->next ? *parser->next++ : NULL;
	*attached = NULL;
	if (!value)
		error_set(error, "%s needs a value; see profcore --help", flag);
	return value;
}

static bool take_option_flag(struct parser *parser, const char *flag, const char **attached, pc_error *error)
{
	SCOPED(flag_search) search = {flag};
	search_flag(parser, &search);
	for (size_t i = 0; i < COUNT_OF(perf_habits) && !search.uses.count; i++)
		if (words_contain(perf_habits[i][0], flag))
			return fail(error, "%s is perf's spelling; %s", flag, perf_habits[i][1]);
	if (!search.uses.count)
		return fail(error,
		            "there is no option %.200s; did you mean %s? Put -- before a program whose name "
		            "starts with a dash%s",
		            flag, search.nearest.name,
		            parser->catalog->lacks_plugins
		                ? ". It may belong to a plugin that this build lacks: see `profcore doctor`"
		                : "");
	const pc_option *first = search.uses.items[0].option;
	bool is_switch = first->type == PC_OPTION_BOOL || (first->flags & OPTION_VALUE_OPTIONAL);
	bool is_bare = is_switch && (!*attached || flag[1] != '-');
	const char *value = is_bare ? "yes" : take_value(parser, flag, attached, error);
	if (!value)
		return false;
	// Most likely a shell variable that is not set.
	if (!*value && first->type != PC_OPTION_TEXT)
		return fail(error, "%s has an empty value; to unset an INI's key, write --set SECTION.KEY=", flag);
	vec_each (use, &search.uses) {
		if (use->is_negated && !is_bare)
			return fail(error, "%s takes no value", flag);
		struct assignment assignment = {use->section, use->option->name, use->is_negated ? "no" : value, flag,
		                                .to_all_instances = true};
		if (!add_assignment(parser, assignment, error))
			return false;
	}
	return true;
}

static bool take_flag(struct parser *parser, const char *flag, const char **attached, pc_error *error)
{
	struct command_line *line = parser->line;
	bool in_plugins = text_equal(line->subcommand, "plugins");
	const char *value;
	if (words_contain("-h --help", flag))
		return line->wants_help = true;
	if (words_contain("-V --version", flag))
		return line->wants_version = true;
	if (words_contain("-c --config", flag))
		return (value = take_value(parser, flag, attached, error)) && take_config(parser, value, error);
	if (text_equal(flag, "--set"))
		return (value = take_value(parser, flag, attached, error)) && take_set(parser, value, error);
	if (in_plugins && text_equal(flag, "--check"))
		return (value = take_value(parser, flag, attached, error)) &&
		       (line->checked = catalog_add_file(parser->catalog, value, error));
	if (in_plugins && text_equal(flag, "--markdown"))
		return line->wants_markdown = true;
	return take_option_flag(parser, flag, attached, error);
}

// "--rate=99", or "-qr99".
static bool take_flags(struct parser *parser, const char *argument, pc_error *error)
{
	struct arena *arena = &parser->settings->arena;
	if (argument[1] == '-') {
		const char *flag = arena_text_n(arena, argument, strcspn(argument, "="));
		const char *attached = argument[strlen(flag)] ? argument + strlen(flag) + 1 : NULL;
		return take_flag(parser, flag, &attached, error);
	}
	for (const char *letters = argument + 1; letters;) {
		const char *flag = arena_format(arena, "-%c", *letters);
		letters = letters[1] ? letters + 1 + (letters[1] == '=') : NULL;
		if (!take_flag(parser, flag, &letters, error))
			return false;
		letters = letters && *letters ? letters : NULL;
	}
	return true;
}

// `profcore NAME --plugin-dir FOLDER`. A recorded program may have such a flag of its own, so the
// folder counts ahead of its turn only if it holds that subcommand.
static void look_ahead_for_command(struct parser *parser, const char *name)
{
	for (char **argument = parser->next; *argument && !text_equal(*argument, "--"); argument++) {
		const char *folder =
			text_equal(*argument, "--plugin-dir") ? argument[1] : text_after(*argument, "--plugin-dir=");
		AUTO_FREE char *path = folder ? text_format("%s/%s" PROFCORE_PLUGIN_SUFFIX, folder, name) : NULL;
		pc_error ignored; // it is reported in its turn
		if (path && file_is_regular(path))
			catalog_add_folder(parser->catalog, folder, &ignored);
	}
}

static bool take_subcommand(struct parser *parser, const char *word)
{
	if (text_equal(word, "help"))
		return parser->line->wants_help = true;
	AUTO_FREE char *name = text_format("command-%s", word);
	look_ahead_for_command(parser, name);
	struct plugin *provider = catalog_find(parser->catalog, name);
	if (words_contain(core_subcommands, word))
		provider = NULL;
	else if (!provider || !text_equal(provider->about.name, name))
		return false;
	parser->line->subcommand = word;
	parser->line->provider = provider;
	return true;
}

static bool take_arguments(struct parser *parser, pc_error *error)
{
	struct command_line *line = parser->line;
	for (bool only_operands = false; *parser->next;) {
		const char *argument = *parser->next++;
		if (!only_operands && text_equal(argument, "--")) {
			only_operands = true;
		} else if (!only_operands && argument[0] == '-' && argument[1]) {
			if (!take_flags(parser, argument, error))
				return false;
		} else if (only_operands || line->subcommand || !take_subcommand(parser, argument)) {
			vec_push(&line->operands, argument);
			// Everything from a recorded program's name on is the program's.
			only_operands |= !line->subcommand || text_equal(line->subcommand, "record");
		}
	}
	line->subcommand = line->subcommand ? line->subcommand : "record";
	return true;
}

static bool apply_all(struct settings *settings, const assignments *list, pc_error *error)
{
	vec_each (assignment, list)
		if (!settings_apply(settings, assignment, error))
			return false;
	return true;
}

bool command_line_read(struct command_line *line, char **arguments, struct catalog *catalog,
                       struct settings *settings, pc_error *error)
{
	struct parser parser = {line, catalog, settings, arguments};
	bool valid = take_arguments(&parser, error) && settings_add_sections(settings, catalog, error) &&
	             apply_all(settings, &parser.from_ini, error) &&
	             apply_all(settings, &parser.from_flags, error) && settings_apply_implied(settings, error);
	vec_deinit(&parser.from_ini);
	vec_deinit(&parser.from_flags);
	return valid;
}

void command_line_deinit(struct command_line *line)
{
	vec_deinit(&line->operands);
}
