#include "import.h"

#include "deliver/listeners.h"
#include "deliver/outputs.h"
#include "deliver/viewers.h"
#include "events/sink.h"
#include "os/system.h"
#include "stream/input.h"
#include "stream/unpack_limit.h"
#include "window/drain.h"
#include "window/merge.h"

static bool fail_with_formats(const struct run *run, const char *problem, pc_error *error)
{
	SCOPED(buffer) formats = {0};
	vec_each (importer, roster_team(&run->roster, PC_IMPORTER)) {
		const char *name = (*importer)->section->name, *format = text_after(name, "import-");
		buffer_format(&formats, "%s%s", formats.size ? ", " : "", format ? format : name);
	}
	return fail(error, "%s. The supported formats are: %s", problem, buffer_text(&formats));
}

static struct instance *choose_importer(struct run *run, struct span head)
{
	struct instance *best = NULL;
	uint32_t best_confidence = PC_CONFIDENCE_NONE;
	vec_each (importer, roster_team(&run->roster, PC_IMPORTER)) {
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

static bool import_input(struct run *run, struct drain *drain, struct input *input, pc_error *error)
{
	const char *name = input_table(input)->name;
	struct instance *importer = input_head(input).size ? choose_importer(run, input_head(input)) : NULL;
	if (!importer)
		return fail_with_formats(run, input_head(input).size ? "its format is not known" : "it is empty",
		                         error);
	log_line(&run->log, PC_LOG_DETAIL, "reading %s with %s", name, importer->section->name);
	log_line(&run->log, PC_LOG_PROGRESS, "reading %s", name);
	struct sink *sink =
		sink_create((struct sink_plan){&drain->feeds, &run->code, &run->roster}, importer->section->name);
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
	sink_start_plugins(sink, &recording);
	error_set(error, "%s gave no reason", importer->section->name);
	bool imported = importer->call->importer.import(importer->self, input_table(input), &sink->table, error);
	if (input_problem(input))
		sink_note(sink, "%s could be read only in part: %s", name, input_problem(input));
	const char *fault = sink->first_fault;
	uint64_t sample_count = sink_destroy(sink);
	drain_join(drain);
	if (imported && sample_count && !input_is_refused(input))
		return true;
	if (input_problem(input))
		return fail(error, "%s", input_problem(input));
	if (imported && fault)
		return fail(error, "%s sent no sound sample: %s", importer->section->name, fault);
	AUTO_FREE char *problem =
		text_format("%s found no samples in it%s%s", importer->section->name,
	                drain->timeline->window->notes.count ? ": " : "",
	                drain->timeline->window->notes.count ? *vec_last(&drain->timeline->window->notes) : "");
	return imported && fail_with_formats(run, problem, error);
}

static bool import_file(struct run *run, struct drain *drain, const char *path, pc_error *error)
{
	struct file_info info;
	if (file_info_get(path, &info) && info.kind == FILE_KIND_FOLDER)
		return fail(
			error, "%s is a folder; name the profiles in it, or export one from the tool that made it", path);
	uint64_t limit = (uint64_t)setting_number(settings_find(&run->settings, UNPACK_LIMIT_OPTION));
	struct input *input = input_open_limited(path, limit, error);
	if (!input)
		return false;
	bool imported =
		import_input(run, drain, input, error) || fail_within(error, "%s", input_table(input)->name);
	input_close(input);
	return imported;
}

static bool import_all(struct run *run, struct timeline *timeline, instances listeners,
                       const char *const *paths, size_t count, pc_error *error)
{
	struct merge merge = {0};
	for (size_t i = 0; i < count; i++) {
		SCOPED(drain) drain;
		drain_init(&drain, &run->code, timeline, listeners);
		if (!import_file(run, &drain, paths[i], error))
			return false;
		merge_end_file(&merge, timeline);
	}
	merge_finish(&merge, timeline);
	return true;
}

struct profile *import_files(struct run *run, const char *const *paths, size_t count,
                             struct destinations *destinations, pc_error *error)
{
	struct timeline_plan plan = {.wants_samples = true, .wants_times = run->plans.outputs.needs_times};
	if (destinations && !listeners_start(destinations, &plan, error)) {
		listeners_stop(destinations, false);
		return NULL;
	}
	SCOPED(timeline) timeline;
	timeline_init(&timeline, &plan, &run->code.locations);
	bool imported = import_all(run, &timeline, destinations ? destinations->listeners : (instances){0}, paths,
	                           count, error);
	if (destinations)
		listeners_stop(destinations, imported);
	if (!imported)
		return NULL;
	struct window *window = timeline_seal(&timeline);
	window->fallback_name = window_text(window, text_file_name(paths[0]));
	struct profile *profile = profile_create(&run->maker, window);
	if (!profile->was_emptied)
		return profile;
	error_set(error, "%s: %s", paths[0], filter_advice(profile->plan));
	profile_destroy(profile);
	return NULL;
}

static int import_or_load(struct run *run, const char *const *paths, size_t count, bool only_views,
                          pc_error *error)
{
	if (!count) {
		error_set(error, "import needs a file: profcore import FILE [-o OUTPUT], or - for standard input");
		return PC_EXIT_FAILURE;
	}
	plans_warn_of_unused(&run->settings, &run->log, NULL,
	                     "on an import; --from and --to cut one, and --value picks its weight");
	system_survive_failed_writes();
	SCOPED(destinations) destinations = {&run->roster, &run->plans.outputs, .only_views = only_views};
	struct profile *profile = destinations_choose(&destinations, paths, count, error)
	                              ? import_files(run, paths, count, &destinations, error)
	                              : NULL;
	if (!profile)
		return PC_EXIT_FAILURE;
	// Until here Ctrl+C simply ends profcore, which may be waiting on a pipe.
	requests_catch();
	outputs_conclude(&destinations, profile);
	viewers_serve(&destinations, &profile->table);
	profile_destroy(profile);
	return 0;
}

int import_command(struct run *run, const char *const *paths, size_t count, pc_error *error)
{
	return import_or_load(run, paths, count, false, error);
}

int load_command(struct run *run, const char *const *paths, size_t count, pc_error *error)
{
	return import_or_load(run, paths, count, !settings_find(&run->settings, "profcore.save_only")->number,
	                      error);
}
