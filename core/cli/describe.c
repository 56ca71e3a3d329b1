#include "describe.h"

#include "catalog/option.h"

static void print_row(const char *term, int term_width, const char *meaning)
{
	fputs("  ", stdout);
	print_safely(term);
	int room = term_width - (int)strlen(term);
	if (*meaning)
		printf("%s%*s", room < 1 ? "\n" : "", room < 1 ? term_width + 2 : room, "");
	print_safely(meaning);
	putchar('\n');
}

char *describe_flags(const pc_option *option)
{
	struct buffer flags = {0};
	for (struct word word = {option->flag}; word_next(&word);)
		buffer_format(&flags, "%s%.*s", flags.size ? ", " : "", (int)word.length, word.text);
	if (flags.size && *option_placeholder(option))
		buffer_format(&flags, option->flags & OPTION_VALUE_OPTIONAL ? "[=%s]" : " %s",
		              option_placeholder(option));
	return buffer_take(&flags);
}

char *describe_meaning(const pc_option *option, bool with_default)
{
	struct buffer text = {0};
	buffer_add_text(&text, option->help ? option->help : "");
	buffer_cut(&text, text.size - text_ends_with(buffer_text(&text), "."));
	if (option->choices)
		buffer_format(&text, ". One of: %s", option->choices);
	if (option->flags & PC_OPTION_LIST)
		buffer_add_text(&text, ". Repeatable");
	if (option->environment)
		buffer_format(&text, ". Also %s", option->environment);
	if (with_default && option->default_value && *option->default_value &&
	    !text_equal(option->default_value, "no"))
		buffer_format(&text, ". Default: %s", option->default_value);
	return buffer_take(&text);
}

static void print_flags(const struct section *section, const char *heading)
{
	vec_each (setting, &section->settings) {
		if (!setting->option->flag)
			continue;
		if (heading) {
			putchar('\n');
			print_safely(heading);
			puts(":");
		}
		heading = NULL;
		AUTO_FREE char *flags = describe_flags(setting->option);
		AUTO_FREE char *meaning = describe_meaning(setting->option, true);
		print_row(flags, 28, meaning);
	}
}

static void print_command(const struct plugin *plugin)
{
	const char *summary = plugin->about.summary, *colon = strstr(summary, ": ");
	const char *name = text_after(plugin->about.name, "command-");
	AUTO_FREE char *usage = text_format("profcore %s %.*s", name ? name : plugin->about.name,
	                                    colon ? (int)(colon - summary) : 0, summary);
	print_row(usage, 42, colon ? colon + 2 : summary);
}

// Whether this is the plugin's first section, and not a further instance.
static bool is_base(const struct run *run, const struct section *section)
{
	return !section->plugin || roster_find(&run->roster, section->plugin)->section == section;
}

void describe_usage(const struct run *run, const struct plugin *command)
{
	puts("Usage:");
	if (command) {
		print_command(command);
		print_flags(roster_find(&run->roster, command)->section, "Options");
		puts("\n`profcore --help` lists the general options and the filters.");
		return;
	}
	puts("  profcore [record] [OPTION...] [--] [VAR=value...] COMMAND [ARG...]\n"
	     "  profcore [record] [OPTION...] -p PID|NAME[,...] | -a");
	print_row("profcore import [OPTION...] FILE...", 42, "Convert any supported profile");
	print_row("profcore load [OPTION...] FILE...", 42, "Show one, and write no file unless -o names one");
	vec_each (plugin, &run->catalog.plugins)
		if (plugin_offers(*plugin, PC_COMMAND))
			print_command(*plugin);
	print_row("profcore plugins [NAME | --check FILE]", 42,
	          "List the plugins, show one's options, or test one");
	print_row("profcore config [-c FILE]", 42, "Print the effective settings as an INI");
	puts("\nSettings:");
	print_row("-c, --config FILE", 28, "An INI. Defaults apply first, then the INI, then the command line");
	print_row("--set SECTION.KEY=VALUE", 28, "Any INI setting");
	print_row("-h, --help", 28, "Print this; after a subcommand, its own options");
	print_row("-V, --version", 28, "Print the version");
	vec_each (section, &run->settings.sections) {
		const struct plugin *plugin = (*section)->plugin;
		if (is_base(run, *section) && !(plugin && plugin_offers(plugin, PC_COMMAND)))
			print_flags(*section, plugin ? (*section)->name : (*section)->summary);
	}
	puts("\nOutputs, by the extension given to -o:");
	vec_each (plugin, &run->catalog.plugins)
		if (plugin_writes_files(*plugin))
			print_row((*plugin)->about.extensions, 28, (*plugin)->about.summary);
}

void describe_plugins(const struct run *run)
{
	vec_each (plugin, &run->catalog.plugins)
		if (!(*plugin)->was_not_built)
			print_row((*plugin)->about.name, 22,
			          (*plugin)->problem ? (*plugin)->problem : (*plugin)->about.summary);
	puts("\nFrom:");
	vec_each (folder, &run->catalog.folders)
		print_row(*folder, 0, "");
}

bool describe_plugin(const struct run *run, const char *name, pc_error *error)
{
	const struct plugin *plugin = catalog_find(&run->catalog, name);
	if (!plugin) {
		struct nearest nearest = {name};
		vec_each (other, &run->catalog.plugins)
			nearest_consider(&nearest, (*other)->about.name, strlen((*other)->about.name));
		return fail(error, "there is no plugin %.200s; did you mean %s?", name, nearest.name);
	}
	if (plugin->problem)
		return fail(error, "%s", plugin->problem);
	print_safely(plugin->about.name);
	fputs(": ", stdout);
	print_safely(plugin->about.summary);
	puts("\n");
	print_row("file", 22, plugin->path);
	vec_each (interface, &plugin->interfaces)
		print_row("interface", 22, interface->id);
	if (plugin->about.extensions)
		print_row("extensions", 22, plugin->about.extensions);
	puts("\nOptions:");
	vec_each (option, &plugin->options) {
		AUTO_FREE char *key = text_format(
			"%s = %s", option->name, *option_placeholder(option) ? option_placeholder(option) : "yes|no");
		AUTO_FREE char *meaning = describe_meaning(option, true);
		AUTO_FREE char *both =
			text_format("%s%s%s", meaning, option->flag ? ". Flag: " : "", option->flag ? option->flag : "");
		print_row(key, 22, both);
	}
	return true;
}

static void print_value(const char *prefix, const char *key, const char *value)
{
	bool is_plain = !strpbrk(value, ";#\"'") && value[0] != ' ' && !text_ends_with(value, " ");
	const char *quote = is_plain ? "" : strchr(value, '"') ? "'" : "\"";
	printf("%s%s =%s%s", prefix, key, *value ? " " : "", quote);
	print_safely(value);
	printf("%s\n", quote);
}

static void print_setting(const struct setting *setting, bool is_active)
{
	const pc_option *option = setting->option;
	AUTO_FREE char *meaning = describe_meaning(option, false);
	fputs("; ", stdout);
	print_safely(meaning);
	putchar('\n');
	if (!setting->texts.count)
		print_value("; ", option->name, "");
	else if (option->flags & PC_OPTION_SECRET)
		print_value("; ", option->name, "(set, and not shown)");
	else
		vec_each (text, &setting->texts)
			print_value(is_active ? "" : "; ", option->name, *text);
}

static void print_section(const struct section *section)
{
	const struct plugin *plugin = section->plugin;
	bool is_active = !plugin || section->rank_in_ini || section_has_origin(section, ORIGIN_COMMAND_LINE);
	fputs("\n;;; ", stdout);
	print_safely(plugin && plugin->problem ? plugin->problem : section->summary);
	printf("\n%s[", is_active ? "" : "; ");
	print_safely(section->name);
	puts("]");
	vec_each (setting, &section->settings)
		if (setting->origin != ORIGIN_DEFAULT || !text_equal(setting->option->name, "enabled"))
			print_setting(setting, is_active);
}

void describe_config(const struct run *run)
{
	puts("; profcore's settings. Naming a plugin's section puts it to use, so those left at their defaults\n"
	     "; are comments here.");
	// Plugins are tried in the order that an INI names them, so those keep it.
	vec_each (section, &run->settings.sections)
		if (!(*section)->plugin)
			print_section(*section);
	for (size_t rank = 1; rank <= run->settings.named_count; rank++)
		vec_each (section, &run->settings.sections)
			if ((*section)->plugin && (*section)->rank_in_ini == rank)
				print_section(*section);
	vec_each (section, &run->settings.sections)
		if ((*section)->plugin && !(*section)->rank_in_ini && !(*section)->plugin->problem)
			print_section(*section);
}
