#include "outputs.h"

#include "option.h"
#include "os/system.h"
#include "series.h"
#include "summary.h"

static const enum interface receivers[] = {INTERFACE_OUTPUT, INTERFACE_LISTENER};

// The plugin with the longest extension that the path ends in.
static struct instance *writer_for(const struct app *app, const char *path, size_t interface_count,
                                   pc_error *error)
{
	struct instance *best = NULL;
	size_t best_length = 0;
	SCOPED(buffer) known = {0};
	for (size_t i = 0; i < interface_count; i++) {
		vec_each (instance, &app->active[receivers[i]]) {
			const struct plugin *plugin = (*instance)->section->plugin;
			if (!plugin->about.extensions || *instance != app_find_instance(app, plugin))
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

static void add(struct outputs *outputs, struct instance *instance)
{
	vec_each (destination, &outputs->list)
		if (destination->instance == instance)
			return;
	const struct section *section = instance->section;
	const char *path =
		plugin_writes_files(section->plugin) ? setting_text(section_find(section, "path"), 0) : NULL;
	vec_push(&outputs->list, (struct destination){instance, text_copy(path),
	                                              .is_output = section->plugin->offers[INTERFACE_OUTPUT]});
}

// Merely setting an option, such as --per-cpu-threads, asks for no file.
static bool is_asked_for(const struct section *section, enum source least_source)
{
	if (section->rank_in_ini && least_source <= SOURCE_INI)
		return true;
	if (plugin_writes_files(section->plugin))
		return section_find(section, "path")->source == SOURCE_COMMAND_LINE;
	return section_has_source(section, SOURCE_COMMAND_LINE);
}

static bool choose(struct outputs *outputs, pc_error *error)
{
	struct app *app = outputs->app;
	const struct setting *paths = settings_find(&app->settings, "profcore.output");
	vec_each (path, &paths->texts) {
		struct instance *model = writer_for(app, *path, COUNT_OF(receivers), error);
		if (!model)
			return false;
		add(outputs, app_add_instance(app, settings_copy_output(&app->settings, model->section, *path)));
	}
	for (size_t i = 0; i < COUNT_OF(receivers); i++)
		vec_each (instance, &app->active[receivers[i]])
			if (is_asked_for((*instance)->section, paths->texts.count ? paths->source : SOURCE_DEFAULT))
				add(outputs, *instance);
	outputs->is_default = !outputs->list.count;
	vec_each (instance, &app->active[INTERFACE_OUTPUT])
		if (outputs->is_default && ((*instance)->section->plugin->about.flags & PC_PLUGIN_DEFAULT))
			add(outputs, *instance);
	return outputs->list.count ||
	       fail(error, "no output plugin is in use; give -o FILE, and see `profcore plugins`");
}

static bool is_same_file(const char *a, const char *b)
{
	AUTO_FREE char *folder_a = path_folder(a);
	AUTO_FREE char *folder_b = path_folder(b);
	AUTO_FREE char *resolved_a = path_resolve(folder_a);
	AUTO_FREE char *resolved_b = path_resolve(folder_b);
	return !text_equal(a, "-") && resolved_a && text_equal(resolved_a, resolved_b) &&
	       text_equal(text_file_name(a), text_file_name(b));
}

static bool check_path(const struct outputs *outputs, struct destination *destination, pc_error *error)
{
	const struct section *section = destination->instance->section;
	if (!destination->path)
		return !plugin_writes_files(section->plugin) || fail(error, "[%s] has an empty path", section->name);
	if (outputs->every_ns && destination->is_output) {
		char *pattern = series_pattern(destination->path,
		                               plugin_match_extension(section->plugin, destination->path), error);
		free(destination->path);
		destination->path = pattern;
		if (!pattern)
			return false;
	}
	for (const struct destination *other = outputs->list.items; other < destination; other++)
		if (other->path && is_same_file(other->path, destination->path))
			return fail(error, "two outputs would write %s; give each a path of its own", destination->path);
	// Opening and closing a FIFO would tell its reader that the data has ended.
	struct file_info info;
	SCOPED(new_file) trial = {0};
	if ((file_info_get(destination->path, &info) && info.kind == FILE_KIND_OTHER) ||
	    new_file_init(&trial, destination->path, 0, error))
		return true;
	AUTO_FREE char *folder = path_folder(destination->path);
	return fail(error, "%s; %schoose another path with -o", error->message,
	            file_info_get(folder, &info) ? "" : "create its folder, or ");
}

static void drop(struct outputs *outputs, size_t index)
{
	struct destination *destination = &outputs->list.items[index];
	if (destination->stream)
		writer_deinit(destination->stream);
	free(destination->stream);
	free(destination->path);
	memmove(destination, destination + 1, (--outputs->list.count - index) * sizeof *destination);
}

enum serving {
	SERVING_NEVER,
	SERVING_IF_WRITTEN,
	SERVING_ALWAYS
};

static enum serving serving_of(const struct outputs *outputs)
{
	const struct app *app = outputs->app;
	const struct setting *serve = settings_find(&app->settings, "profcore.serve");
	const struct setting *save_only = settings_find(&app->settings, "profcore.save_only");
	if (serve->number && (!save_only->number || save_only->source < serve->source))
		return SERVING_ALWAYS;
	bool is_allowed =
		!serve->texts.count && !save_only->number && app->log.terminal_width && !outputs->every_ns;
	return is_allowed ? SERVING_IF_WRITTEN : SERVING_NEVER;
}

static struct instance *viewer_for(const struct outputs *outputs, const char *path)
{
	enum serving serving = serving_of(outputs);
	vec_each (viewer, &outputs->app->active[INTERFACE_VIEWER])
		if (path ? serving != SERVING_NEVER && plugin_match_extension((*viewer)->section->plugin, path)
		         : serving == SERVING_ALWAYS)
			return *viewer;
	return NULL;
}

// What the user asked of a viewer is checked before the run. Any other is loaded only once it is needed.
static bool check_viewers(const struct outputs *outputs, pc_error *error)
{
	enum serving serving = serving_of(outputs);
	if (serving == SERVING_ALWAYS && !viewer_for(outputs, NULL))
		return fail(error, "there is no viewer to serve with; see `profcore plugins`, or give --save-only");
	vec_each (viewer, &outputs->app->active[INTERFACE_VIEWER]) {
		const struct section *section = (*viewer)->section;
		bool is_set_up = section->rank_in_ini || section_has_source(section, SOURCE_COMMAND_LINE);
		if ((serving == SERVING_ALWAYS || (serving == SERVING_IF_WRITTEN && is_set_up)) &&
		    !instance_start(*viewer, error))
			return false;
	}
	return true;
}

bool outputs_init(struct outputs *outputs, struct app *app, uint64_t every_ns, const char *const *inputs,
                  size_t input_count, pc_error *error)
{
	*outputs = (struct outputs){app, .every_ns = every_ns};
	if (!choose(outputs, error) || !check_viewers(outputs, error))
		return false;
	for (size_t i = 0; i < input_count; i++) {
		// Loading a profile to look at it replaces neither that file nor an earlier recording.
		bool is_only_viewed = input_count == 1 && viewer_for(outputs, inputs[i]);
		outputs->serves_input |= is_only_viewed && outputs->is_default;
		for (size_t k = outputs->list.count; k--;) {
			const char *path = outputs->list.items[k].path;
			bool is_input = path && is_same_file(path, inputs[i]);
			if (is_input && !outputs->is_default)
				return fail(error, "%s is both an input and an output; choose another path with -o", path);
			if (is_input || outputs->serves_input)
				drop(outputs, k);
		}
	}
	vec_each (destination, &outputs->list) {
		// Each file has its own clock and its own process ids, and one stream of events would mix them.
		if (input_count > 1 && destination->path && !destination->is_output)
			return fail(
				error,
				"%s can hold only one recording; convert each file by itself, or merge into another format",
				destination->path);
		if (!check_path(outputs, destination, error))
			return false;
	}
	return true;
}

static bool start(struct destination *destination, pc_error *error)
{
	struct instance *instance = destination->instance;
	if (!instance_start(instance, error))
		return false;
	if (!instance->section->plugin->offers[INTERFACE_LISTENER])
		return true;
	if (destination->path && !destination->is_output) {
		destination->stream = NEW(struct writer);
		if (!writer_init(destination->stream, destination->path, error))
			return false;
	}
	error_set(error, "it gave no reason");
	destination->is_listening = instance->call->listener.start(
		instance->self, destination->stream ? &destination->stream->table : NULL, error);
	return destination->is_listening || fail_within(error, "%s failed to start", instance->section->name);
}

bool outputs_start(struct outputs *outputs, struct drain_plan *plan, pc_error *error)
{
	const struct settings *settings = &outputs->app->settings;
	plan->wants_timeline = outputs->serves_input || viewer_for(outputs, NULL) ||
	                       settings_number(settings, "filter.from") || settings_number(settings, "filter.to");
	plan->wants_samples = !plan->is_live || plan->wants_timeline;
	for (size_t i = 0; i < outputs->list.count;) {
		struct destination *destination = &outputs->list.items[i];
		if (!start(destination, error)) {
			if (outputs->list.count == 1)
				return false;
			app_report(outputs->app, error);
			drop(outputs, i);
			continue;
		}
		if (destination->is_listening)
			vec_push(&outputs->listeners, destination->instance);
		plan->wants_timeline |= destination->instance->call->output.flags & PC_OUTPUT_TIMELINE;
		plan->wants_samples |= destination->is_output || destination->stream;
		i++;
	}
	plan->listeners = outputs->listeners;
	return true;
}

void outputs_publish_streams(struct outputs *outputs)
{
	pc_error error;
	vec_each (destination, &outputs->list)
		if (destination->stream && !new_file_publish(&destination->stream->file, &error))
			app_report(outputs->app, &error);
}

void outputs_stop_listeners(struct outputs *outputs, bool succeeded)
{
	vec_each (destination, &outputs->list) {
		struct instance *instance = destination->instance;
		if (!destination->is_listening)
			continue;
		destination->is_listening = false;
		pc_error error = {"it gave no reason"};
		bool stopped = !instance->call->listener.stop ||
		               instance->call->listener.stop(instance->self, &error) ||
		               fail_within(&error, "%s", instance->section->name);
		destination->was_written =
			stopped && succeeded && destination->stream && writer_finish(destination->stream, &error);
		if (succeeded && (!stopped || (destination->stream && !destination->was_written)))
			app_report(outputs->app, &error);
	}
}

// Scrapes may render while windows are written, and a plugin is promised one call at a time.
static bool call_output(struct instance *instance, const pc_profile *profile, struct writer *writer,
                        pc_error *error)
{
	mutex_lock(&instance->mutex);
	error_set(error, "it gave no reason");
	bool written =
		instance->call->output.write(instance->self, profile, writer ? &writer->table : NULL, error);
	mutex_unlock(&instance->mutex);
	if (!written)
		return fail_within(error, "%s", instance->section->name);
	return !writer || writer_finish(writer, error);
}

static bool write_one(struct outputs *outputs, struct destination *destination, const struct profile *profile,
                      pc_error *error)
{
	struct app *app = outputs->app;
	if (!destination->path)
		return call_output(destination->instance, &profile->table, NULL, error);
	AUTO_FREE char *path = outputs->every_ns ? series_path(destination->path, profile->window->number,
	                                                       profile->table.unix_time_ns, outputs->every_ns)
	                                         : text_copy(destination->path);
	log_line(&app->log, PC_LOG_PROGRESS, "writing %s", path);
	SCOPED(writer) writer = {0};
	if (!writer_init(&writer, path, error) ||
	    !call_output(destination->instance, &profile->table, &writer, error))
		return false;
	log_line(&app->log, PC_LOG_INFO, "wrote %s", path);
	if (outputs->every_ns)
		series_prune(destination->path, path, (uint64_t)settings_number(&app->settings, "record.keep"),
		             (uint64_t)settings_number(&app->settings, "record.keep_size"));
	return true;
}

void outputs_write(struct outputs *outputs, const struct profile *profile)
{
	vec_each (destination, &outputs->list) {
		pc_error error;
		if (destination->is_output &&
		    !(destination->was_written = write_one(outputs, destination, profile, &error)))
			app_report(outputs->app, &error);
	}
	log_clear_progress(&outputs->app->log);
}

void outputs_conclude(struct outputs *outputs, const struct profile *profile)
{
	struct log *log = &outputs->app->log;
	if (!outputs->every_ns)
		summary_print(log, &profile->table);
	summary_print_notes(log, &profile->table);
	outputs_write(outputs, profile);
	vec_each (destination, &outputs->list)
		if (destination->stream && destination->was_written)
			log_line(log, PC_LOG_INFO, "wrote %s", destination->path);
}

void outputs_serve(struct outputs *outputs, const struct profile *profile)
{
	struct instance *viewer = NULL;
	const char *path = NULL;
	vec_each (destination, &outputs->list) {
		if (!viewer && !outputs->every_ns && destination->was_written && destination->path &&
		    file_is_regular(destination->path)) {
			viewer = viewer_for(outputs, destination->path);
			path = viewer ? destination->path : NULL;
		}
	}
	if (!viewer)
		viewer = outputs->serves_input ? outputs->app->active[INTERFACE_VIEWER].items[0]
		                               : viewer_for(outputs, NULL);
	if (!viewer || app_is_interrupted(outputs->app))
		return;
	pc_error error = {"it gave no reason"};
	if (!instance_start(viewer, &error) ||
	    !viewer->call->viewer.serve(viewer->self, &profile->table, path, &error))
		app_report(outputs->app, &error);
}

void outputs_deinit(struct outputs *outputs)
{
	outputs_stop_listeners(outputs, false);
	while (outputs->list.count) {
		// Now, since an output that sends may still be at work with the host's services.
		instance_stop(vec_last(&outputs->list)->instance);
		drop(outputs, outputs->list.count - 1);
	}
	vec_deinit(&outputs->list);
	vec_deinit(&outputs->listeners);
}

bool outputs_render(struct app *app, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
                    void *context, pc_error *error)
{
	struct instance *instance = writer_for(app, extension, 1, error);
	if (!instance || !instance_start(instance, error))
		return false;
	SCOPED(writer) writer = {0};
	writer_init_callback(&writer, extension, take, context);
	return call_output(instance, profile, &writer, error);
}
