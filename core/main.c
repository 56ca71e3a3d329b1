#include "check.h"
#include "command_line.h"
#include "describe.h"
#include "import.h"
#include "option.h"
#include "os/system.h"
#include "record.h"

static bool write_manifest(const char *path, pc_error *error)
{
	SCOPED(catalog) catalog = {0};
	const struct plugin *plugin = catalog_add_file(&catalog, path, error);
	return plugin && manifest_write(plugin, error);
}

static bool plugins_command(struct app *app, const struct command_line *line, pc_error *error)
{
	if (line->wants_markdown)
		describe_markdown(app);
	else if (!line->operands.count)
		describe_plugins(app);
	vec_each (name, &line->operands)
		if (!describe_plugin(app, *name, error))
			return false;
	return true;
}

static bool config_command(struct app *app, const struct command_line *line, pc_error *error)
{
	if (line->operands.count)
		return fail(error, "config takes its INI through -c: profcore config -c %s", line->operands.items[0]);
	describe_config(app);
	return true;
}

static int run_plugin_command(struct app *app, const struct command_line *line, pc_error *error)
{
	app_warn_of_unused(app, NULL, "outside a recording");
	struct instance *instance = app_find_instance(app, line->provider);
	if (!instance_start(instance, error))
		return PC_EXIT_FAILURE;
	if (!line->provider->offers[INTERFACE_COMMAND]) {
		error_set(error, "%s does not offer " PC_COMMAND, line->provider->path);
		return PC_EXIT_FAILURE;
	}
	pc_error failure = {"it failed, and gave no reason"};
	int status =
		instance->call->command.run(instance->self, line->operands.items, line->operands.count, &failure);
	if (status == PC_EXIT_FAILURE)
		*error = failure;
	return status;
}

static int dispatch(struct app *app, const struct command_line *line, pc_error *error)
{
	const char *subcommand = line->subcommand;
	const char *const *operands = line->operands.items;
	size_t count = line->operands.count;
	if (line->wants_version)
		puts("profcore " PROFCORE_VERSION);
	else if (line->wants_help)
		describe_usage(app, line->provider);
	else if (line->provider)
		return run_plugin_command(app, line, error);
	else if (text_equal(subcommand, "record"))
		return record_command(app, operands, count, error);
	else if (words_contain("import load", subcommand))
		return import_command(app, operands, count, error);
	else if (text_equal(subcommand, "doctor"))
		return doctor_command(app, operands, count, error);
	else if (text_equal(subcommand, "plugins"))
		return plugins_command(app, line, error) ? 0 : PC_EXIT_FAILURE;
	else
		return config_command(app, line, error) ? 0 : PC_EXIT_FAILURE;
	return 0;
}

// Sets a message only with a status that tells of a failure.
static int run(struct app *app, char **arguments, pc_error *error)
{
	SCOPED(command_line) line = {0};
	if (!command_line_read(&line, arguments, &app->catalog, &app->settings, error) ||
	    !app_configure(app, error))
		return PC_EXIT_FAILURE;
	error->message[0] = '\0';
	int status = line.checked ? check_command(app, line.checked, arguments) : dispatch(app, &line, error);
	if (!status)
		error->message[0] = '\0';
	if (fflush(stdout) != 0 || ferror(stdout))
		app_report(app, &(pc_error){"cannot write to standard output"});
	return app->has_failed ? PC_EXIT_FAILURE : status;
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
	struct app app;
	app_init(&app);
	int status = run(&app, argv + (argc > 0), &error);
	if (error.message[0])
		log_line(&app.log, PC_LOG_WARNING, "%s", error.message);
	app_deinit(&app);
	return status;
}
