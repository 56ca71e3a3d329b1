// `profcore plugins --check FILE`: exercises a plugin, and says which promises of the ABI it breaks. Each
// interface is tried in a new process with the same arguments, so that a crash or a hang is a finding too.
#include "check.h"

#include "cli/command_line.h"
#include "config/core_options.h"
#include "launch/launcher.h"
#include "markdown.h"
#include "os/system.h"

#define STEP_VARIABLE "PROFCORE_CHECK"

enum {
	EXIT_BROKEN = 1,
	MOST_SECONDS = 30
};

static bool report(const char *subject, const char *fault)
{
	printf("  %-7s %s%s", fault ? "broken" : "ok", subject, fault ? ": " : "");
	print_safely(fault ? fault : "");
	putchar('\n');
	fflush(stdout);
	return !fault;
}

static bool is_core_flag(const char *flag)
{
	for (size_t i = 0; i < CORE_SECTION_COUNT; i++)
		for (size_t k = 0; k < core_sections[i].count; k++)
			if (words_contain(core_sections[i].options[k].flag, flag))
				return true;
	return false;
}

static bool check_option(const struct plugin *plugin, const pc_option *option, pc_error *error)
{
	if (!*option->name || option->name[strspn(option->name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return fail(error, "the option \"%s\" must be named in lower case, with underscores", option->name);
	if (!option->help || !*option->help)
		return fail(error, "the option %s has no help", option->name);
	for (const pc_option *other = plugin->options.items; other < option; other++)
		if (text_equal(other->name, option->name))
			return fail(error, "the option %s is declared twice, or is the core's", option->name);
	for (struct word word = {option->flag}; word_next(&word);) {
		AUTO_FREE char *flag = text_copy_n(word.text, word.length);
		if (flag[0] != '-' || (flag[1] != '-' && word.length != 2))
			return fail(error, "the flag %s must look like -x or --name", flag);
		if (is_core_flag(flag) && !plugin_offers(plugin, PC_COMMAND))
			return fail(error, "the flag %s is the core's, and would never reach the plugin", flag);
	}
	return true;
}

static bool check_descriptor(const struct plugin *plugin, pc_error *error)
{
	if (!*plugin->about.summary)
		return fail(error, "it has no summary for `profcore plugins`");
	for (struct word word = {plugin->about.extensions}; word_next(&word);)
		if (word.text[0] != '.')
			return fail(error, "the extension %.*s does not start with a dot", (int)word.length, word.text);
	if (plugin_offers(plugin, PC_COMMAND) && !text_starts_with(plugin->about.name, "command-"))
		return fail(error, "a subcommand's plugin must be named command-NAME");
	vec_each (option, &plugin->options)
		if (!check_option(plugin, option, error))
			return false;
	return true;
}

static int run_step(struct run *run, const struct plugin *plugin, const char *step)
{
	// What a backend gets to sample.
	for (uint64_t end_ns = clock_now_ns() + 300 * NS_PER_MS;
	     text_equal(step, "work") && clock_now_ns() < end_ns;)
		continue;
	if (!plugin_offers(plugin, step))
		return 0;
	pc_error error;
	struct instance *instance = roster_find(&run->roster, plugin);
	bool is_sound = instance_start(instance, &error) && check_interface(run, instance, step, &error);
	if (!is_sound)
		report(step, error.message);
	return is_sound ? 0 : EXIT_BROKEN;
}

static bool run_step_apart(char **arguments, const char *step, pc_error *error)
{
	AUTO_FREE char *program = system_executable_path();
	SCOPED(launcher) launcher = {0};
	if (!launcher_init_with(&launcher, program ? program : PROFCORE_CHECKER, arguments, error))
		return report(step, error->message);
	launcher_set_variable(&launcher, STEP_VARIABLE, step);
	uint64_t end_ns = clock_now_ns() + MOST_SECONDS * NS_PER_SECOND;
	if (!launcher_run(&launcher, end_ns, error))
		return report(step, error->message);
	int status = launcher.exit_status;
	if (status && clock_now_ns() >= end_ns)
		error_set(error, "it did not return within %d s", MOST_SECONDS);
	else
		error_set(error,
		          "it crashed, or ended the process (status %d); set " STEP_VARIABLE
		          "=%s to run this under a debugger",
		          status, step);
	return status != EXIT_BROKEN && report(step, status ? error->message : NULL);
}

static int check_plugin(struct run *run, const struct plugin *plugin, char **arguments)
{
	const char *step = system_variable(STEP_VARIABLE);
	if (step)
		return run_step(run, plugin, step);
	print_safely(plugin->path);
	putchar('\n');
	pc_error fault;
	bool is_sound = report("descriptor", check_descriptor(plugin, &fault) ? NULL : fault.message);
	vec_each (interface, &plugin->interfaces)
		is_sound &= run_step_apart(arguments, interface->id, &fault);
	return is_sound ? 0 : EXIT_BROKEN;
}

int main(int argc, char **argv)
{
	system_init(&argc, &argv);
	mapped_file_guard();
	char **arguments = argv + (argc > 0);
	SCOPED(run) run;
	run_init(&run);
	SCOPED(command_line) line = {0};
	pc_error error = {"this is run by `profcore plugins --check FILE`"};
	if (!command_line_read(&line, arguments, &run.catalog, &run.settings, &error) ||
	    !(line.checked || line.wants_markdown) || !run_configure(&run, &error)) {
		log_failure(&run.log, &error);
		return PC_EXIT_FAILURE;
	}
	if (line.checked)
		return check_plugin(&run, line.checked, arguments);
	markdown_print(&run);
	return fflush(stdout) == 0 && !ferror(stdout) ? 0 : PC_EXIT_FAILURE;
}
