#include "import.h"

#include "input.h"
#include "os/system.h"
#include "sink.h"

static bool fail_with_formats(const struct app *app, const char *problem, pc_error *error)
{
	SCOPED(buffer) formats = {0};
	vec_each (importer, &app->active[INTERFACE_IMPORTER]) {
		const char *name = (*importer)->section->name, *format = text_after(name, "import-");
		buffer_format(&formats, "%s%s", formats.size ? ", " : "", format ? format : name);
	}
	return fail(error, "%s. The supported formats are: %s", problem, buffer_text(&formats));
}

static struct instance *choose_importer(struct app *app, struct span head)
{
	struct instance *best = NULL;
	uint32_t best_confidence = PC_CONFIDENCE_NONE;
	vec_each (importer, &app->active[INTERFACE_IMPORTER]) {
		if (best_confidence >= PC_CONFIDENCE_CERTAIN || !instance_try_start(*importer))
			continue;
		uint32_t confidence = (*importer)->call->importer.probe((*importer)->self, head.data, head.size);
		best = confidence > best_confidence ? *importer : best;
		best_confidence = MAX(confidence, best_confidence);
	}
	return best;
}

static const char *get_no_variable(const pc_recording *recording, const char *name)
{
	return NULL;
}

static void set_no_variable(const pc_recording *recording, const char *name, const char *value)
{
}

static void ignore_pause(const pc_recording *recording, uint64_t time_ns, bool paused)
{
}

static bool import_input(struct drain *drain, struct input *input, pc_error *error)
{
	struct app *app = drain->app;
	const char *name = input_table(input)->name;
	struct instance *importer = input_head(input).size ? choose_importer(app, input_head(input)) : NULL;
	if (!importer)
		return fail_with_formats(app, input_head(input).size ? "its format is not known" : "it is empty",
		                         error);
	log_line(&app->log, PC_LOG_DETAIL, "reading %s with %s", name, importer->section->name);
	log_line(&app->log, PC_LOG_PROGRESS, "reading %s", name);
	struct sink *sink = sink_create(drain, importer->section->name);
	if (!drain_start(drain, error)) {
		sink_destroy(sink);
		return false;
	}
	pc_recording recording = {sizeof recording,
	                          PC_TARGET_FILE,
	                          .sink = &sink->table,
	                          .get_variable = get_no_variable,
	                          .set_variable = set_no_variable,
	                          .set_paused = ignore_pause};
	sink_start_companions(sink, &recording);
	error_set(error, "%s gave no reason", importer->section->name);
	bool imported = importer->call->importer.import(importer->self, input_table(input), &sink->table, error);
	if (input_problem(input))
		sink_note(sink, "%s could be read only in part: %s", name, input_problem(input));
	const char *fault = sink->first_fault;
	uint64_t sample_count = sink_destroy(sink);
	drain_finish(drain);
	if (imported && sample_count)
		return true;
	if (input_problem(input))
		return fail(error, "%s", input_problem(input));
	if (imported && fault)
		return fail(error, "%s sent no sound sample: %s", importer->section->name, fault);
	AUTO_FREE char *problem = text_format("%s found no samples in it%s%s", importer->section->name,
	                                      drain->window->notes.count ? ": " : "",
	                                      drain->window->notes.count ? *vec_last(&drain->window->notes) : "");
	return imported && fail_with_formats(app, problem, error);
}

static bool import_file(struct drain *drain, const char *path, pc_error *error)
{
	struct file_info info;
	if (file_info_get(path, &info) && info.kind == FILE_KIND_FOLDER)
		return fail(
			error, "%s is a folder; name the profiles in it, or export one from the tool that made it", path);
	struct input *input = input_open(path, error);
	if (!input)
		return false;
	bool imported = import_input(drain, input, error) || fail_within(error, "%s", input_table(input)->name);
	input_close(input);
	return imported;
}

// A file that lacks the value shown would vanish from the merged profile, so one that all have is shown.
static void reconcile_values(struct drain *drain, const size_t *files_with, size_t file_count)
{
	struct window *window = drain->window;
	const char *shared = NULL;
	bool differ = false;
	for (size_t i = 0; i < window->columns.count; i++) {
		struct column *column = &window->columns.items[i];
		column->is_present = files_with[i];
		if (files_with[i] == file_count && (!shared || i == COLUMN_CPU))
			shared = column->name;
		// No wait is a fine amount of waiting.
		if (!files_with[i] || files_with[i] == file_count || i == COLUMN_OFF_CPU)
			continue;
		differ = true;
		window_add_note(window, "the value %s comes from only %zu of the %zu files; --value picks another",
		                column->name, files_with[i], file_count);
	}
	if (differ && shared)
		drain->facts.default_value = shared;
}

static bool import_all(struct drain *drain, const char *const *paths, size_t count, pc_error *error)
{
	size_t files_with[MOST_COLUMNS] = {0};
	for (size_t file = 0; file < count; file++) {
		if (!import_file(drain, paths[file], error))
			return false;
		for (size_t i = 0; i < drain->window->columns.count; i++) {
			files_with[i] += drain->window->columns.items[i].is_present;
			drain->window->columns.items[i].is_present = false;
		}
	}
	reconcile_values(drain, files_with, count);
	return true;
}

struct profile *import_files(struct app *app, const char *const *paths, size_t count, struct outputs *outputs,
                             pc_error *error)
{
	struct drain_plan plan = {.wants_samples = true,
	                          .wants_timeline = settings_number(&app->settings, "filter.from") ||
	                                            settings_number(&app->settings, "filter.to")};
	if (outputs && !outputs_start(outputs, &plan, error))
		return NULL;
	struct drain *drain = drain_create(app, &plan);
	bool imported = import_all(drain, paths, count, error);
	if (outputs)
		outputs_stop_listeners(outputs, imported);
	struct profile *profile = NULL;
	if (imported) {
		struct window *window = drain_seal(drain);
		window->fallback_name = window_text(window, text_file_name(paths[0]));
		profile = profile_create(app, window);
	}
	drain_destroy(drain);
	if (!profile || !profile->was_emptied)
		return profile;
	error_set(error, "%s: %s", paths[0], filter_advice(&app->settings));
	profile_destroy(profile);
	return NULL;
}

int import_command(struct app *app, const char *const *paths, size_t count, pc_error *error)
{
	if (!count) {
		error_set(error, "import needs a file: profcore import FILE [-o OUTPUT], or - for standard input");
		return PC_EXIT_FAILURE;
	}
	app_warn_of_unused(app, NULL, "on an import; --from and --to cut one, and --value picks its weight");
	system_survive_failed_writes();
	SCOPED(outputs) outputs = {0};
	struct profile *profile = outputs_init(&outputs, app, 0, paths, count, error)
	                              ? import_files(app, paths, count, &outputs, error)
	                              : NULL;
	if (!profile)
		return PC_EXIT_FAILURE;
	// Until here Ctrl+C simply ends profcore, which may be waiting on a pipe.
	requests_catch();
	outputs_conclude(&outputs, profile);
	outputs_serve(&outputs, profile);
	profile_destroy(profile);
	return 0;
}
