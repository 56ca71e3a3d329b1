#include "check.h"

#include "describe.h"
#include "launcher.h"
#include "option.h"
#include "os/system.h"

#define STEP_VARIABLE "PROFCORE_CHECK"

enum {
	EXIT_BROKEN = 1,
	PATIENCE_SECONDS = 30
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
		if (is_core_flag(flag) && !plugin->offers[INTERFACE_COMMAND])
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
	if (plugin->offers[INTERFACE_COMMAND] && !text_starts_with(plugin->about.name, "command-"))
		return fail(error, "a subcommand's plugin must be named command-NAME");
	vec_each (option, &plugin->options)
		if (!check_option(plugin, option, error))
			return false;
	return true;
}

static int run_step(struct app *app, const struct plugin *plugin, const char *step)
{
	// What a backend gets to sample.
	for (uint64_t end_ns = clock_now_ns() + 300 * NS_PER_MS;
	     text_equal(step, "work") && clock_now_ns() < end_ns;)
		continue;
	for (enum interface i = 0; i < INTERFACE_COUNT; i++) {
		if (!text_equal(step, interface_id(i)))
			continue;
		pc_error error;
		struct instance *instance = app_find_instance(app, plugin);
		bool is_sound = instance_start(instance, &error) && check_interface(instance, i, &error);
		if (!is_sound)
			report(step, error.message);
		return is_sound ? 0 : EXIT_BROKEN;
	}
	return 0;
}

static bool run_step_apart(char **arguments, const char *step, pc_error *error)
{
	AUTO_FREE char *program = system_executable_path();
	VEC(const char *) words = {0};
	vec_push(&words, program ? program : "profcore");
	for (char **argument = arguments; *argument; argument++)
		vec_push(&words, *argument);
	SCOPED(launcher) launcher = {0};
	bool is_ready = launcher_init(&launcher, words.items, words.count, error);
	vec_deinit(&words);
	if (is_ready)
		launcher_set_variable(&launcher, STEP_VARIABLE, step);
	if (!is_ready || !launcher_create(&launcher, error))
		return report(step, error->message);
	child_release(&launcher.child);
	uint64_t end_ns = clock_now_ns() + PATIENCE_SECONDS * NS_PER_SECOND;
	for (; launcher_check(&launcher, error) && launcher.is_running; clock_sleep(5 * NS_PER_MS))
		if (clock_now_ns() >= end_ns)
			child_kill(&launcher.child);
	int status = launcher.exit_status;
	if (status && clock_now_ns() >= end_ns)
		error_set(error, "it did not return within %d s", PATIENCE_SECONDS);
	else
		error_set(error,
		          "it crashed, or ended the process (status %d); set " STEP_VARIABLE
		          "=%s to run this under a debugger",
		          status, step);
	return status != EXIT_BROKEN && report(step, status ? error->message : NULL);
}

int check_command(struct app *app, const struct plugin *plugin, char **arguments)
{
	const char *step = system_variable(STEP_VARIABLE);
	if (step)
		return run_step(app, plugin, step);
	print_safely(plugin->path);
	putchar('\n');
	pc_error fault;
	bool is_sound = report("descriptor", check_descriptor(plugin, &fault) ? NULL : fault.message);
	for (enum interface i = 0; i < INTERFACE_COUNT; i++)
		if (plugin->offers[i])
			is_sound &= run_step_apart(arguments, interface_id(i), &fault);
	return is_sound ? 0 : EXIT_BROKEN;
}
