#include "command_line.h"
#include "describe.h"
#include "launch/launcher.h"
#include "os/system.h"
#include "run/import.h"
#include "run/record.h"

static bool write_manifest(const char *path, pc_error *error)
{
	SCOPED(catalog) catalog = {0};
	const struct plugin *plugin = catalog_add_file(&catalog, path, error);
	return plugin && manifest_write(plugin, error);
}

static bool plugins_command(struct run *run, const struct command_line *line, pc_error *error)
{
	if (!line->operands.count)
		describe_plugins(run);
	vec_each (name, &line->operands)
		if (!describe_plugin(run, *name, error))
			return false;
	return true;
}

static bool config_command(struct run *run, const struct command_line *line, pc_error *error)
{
	if (line->operands.count)
		return fail(error, "config takes its INI through -c: profcore config -c %s", line->operands.items[0]);
	describe_config(run);
	return true;
}

static int run_plugin_command(struct run *run, const struct command_line *line, pc_error *error)
{
	plans_warn_of_unused(&run->settings, &run->log, NULL, "outside a recording");
	struct instance *instance = roster_find(&run->roster, line->provider);
	if (!instance_start(instance, error))
		return PC_EXIT_FAILURE;
	if (!plugin_offers(line->provider, PC_COMMAND)) {
		error_set(error, "%s does not offer " PC_COMMAND, line->provider->path);
		return PC_EXIT_FAILURE;
	}
	pc_error failure = {""};
	int status =
		instance->call->command.run(instance->self, line->operands.items, line->operands.count, &failure);
	if (!status && failure.message[PC_FAIL_MARK])
		status = PC_EXIT_FAILURE;
	if (status == PC_EXIT_FAILURE)
		error_set(error, "%s", failure.message[0] ? failure.message : "it failed, and gave no reason");
	return status;
}

// `plugins --check` and `plugins --markdown` are a program of their own, which takes the same arguments.
static int run_checker(char **arguments, pc_error *error)
{
	AUTO_FREE char *checker = catalog_bundled_path(PROFCORE_CHECKER);
	SCOPED(launcher) launcher = {0};
	if (launcher_init_with(&launcher, checker ? checker : PROFCORE_CHECKER, arguments, error))
		launcher_run(&launcher, UINT64_MAX, error);
	return launcher.exit_status;
}

static int dispatch(struct run *run, const struct command_line *line, pc_error *error)
{
	const char *subcommand = line->subcommand;
	const char *const *operands = line->operands.items;
	size_t count = line->operands.count;
	if (line->wants_version)
		puts("profcore " PROFCORE_VERSION);
	else if (line->wants_help)
		describe_usage(run, line->provider);
	else if (line->provider)
		return run_plugin_command(run, line, error);
	else if (text_equal(subcommand, "record"))
		return record_command(run, operands, count, error);
	else if (text_equal(subcommand, "import"))
		return import_command(run, operands, count, error);
	else if (text_equal(subcommand, "load"))
		return load_command(run, operands, count, error);
	else if (text_equal(subcommand, "plugins"))
		return plugins_command(run, line, error) ? 0 : PC_EXIT_FAILURE;
	else
		return config_command(run, line, error) ? 0 : PC_EXIT_FAILURE;
	return 0;
}

// Sets a message only with a status that tells of a failure.
static int obey(struct run *run, char **arguments, pc_error *error)
{
	SCOPED(command_line) line = {0};
	if (!command_line_read(&line, arguments, &run->catalog, &run->settings, error) ||
	    !run_configure(run, error))
		return PC_EXIT_FAILURE;
	error->message[0] = '\0';
	int status =
		line.checked || line.wants_markdown ? run_checker(arguments, error) : dispatch(run, &line, error);
	if (!status)
		error->message[0] = '\0';
	if (fflush(stdout) != 0 || ferror(stdout))
		log_failure(&run->log, &(pc_error){"cannot write to standard output"});
	return run->log.has_failed ? PC_EXIT_FAILURE : status;
}

int main(int argc, char **argv)
{
	system_init(&argc, &argv);
	mapped_file_guard();
	pc_error error = {""};
	// A build runs this while other plugins are half written, so it looks at none of them.
	if (argc == 4 && text_equal(argv[1], "plugins") && text_equal(argv[2], "--manifest")) {
		if (write_manifest(argv[3], &error))
			return 0;
		fprintf(stderr, "profcore: %s\n", error.message);
		return PC_EXIT_FAILURE;
	}
	struct run run;
	run_init(&run);
	int status = obey(&run, argv + (argc > 0), &error);
	if (error.message[0])
		log_line(&run.log, PC_LOG_WARNING, "%s", error.message);
	run_deinit(&run);
	return status;
}
