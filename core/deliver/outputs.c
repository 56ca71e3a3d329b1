#include "outputs.h"

#include "stream/series.h"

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

static void tell_of_file(struct log *log, const struct writer *writer)
{
	if (writer->kept_path)
		log_line(log, PC_LOG_INFO, "kept the earlier %s as %s", writer->table.path, writer->kept_path);
	if (!text_equal(writer->table.path, "-"))
		log_line(log, PC_LOG_INFO, "wrote %s", writer->table.path);
}

static bool write_one(struct destinations *destinations, struct destination *destination,
                      const struct profile *profile, pc_error *error)
{
	struct log *log = destinations->roster->log;
	if (!destination->path)
		return call_output(destination->instance, &profile->table, NULL, error);
	AUTO_FREE char *path =
		destinations->every_ns
			? series_path(destination->path, destinations->last_number + profile->window->number,
	                      profile->table.unix_time_ns, destinations->every_ns)
			: text_copy(destination->path);
	log_line(log, PC_LOG_PROGRESS, "writing %s", path);
	SCOPED(writer) writer = {0};
	if (!writer_init(&writer, path, error))
		return false;
	writer.keeps_old = destination->keeps_old;
	if (!call_output(destination->instance, &profile->table, &writer, error))
		return false;
	tell_of_file(log, &writer);
	if (destinations->every_ns)
		series_prune(destination->path, path, destinations->plan->most_files, destinations->plan->most_bytes);
	return true;
}

void outputs_write(struct destinations *destinations, const struct profile *profile)
{
	if (destinations->every_ns && profile->is_outside_range)
		return;
	vec_each (destination, &destinations->list) {
		pc_error error;
		if (destination->is_output &&
		    !(destination->was_written = write_one(destinations, destination, profile, &error)))
			log_failure(destinations->roster->log, &error);
	}
	log_clear_progress(destinations->roster->log);
}

void outputs_print_notes(struct log *log, const pc_profile *profile)
{
	for (size_t i = 0; i < profile->note_count; i++)
		log_line(log, PC_LOG_INFO, "note: %s", profile->notes[i]);
}

static void print_summaries(const struct roster *roster, const pc_profile *profile)
{
	SCOPED(buffer) text = {0};
	SCOPED(writer) writer = {0};
	writer_init_buffer(&writer, "standard error", &text);
	vec_each (summary, roster_team(roster, PC_SUMMARY))
		if (instance_try_start(*summary))
			(*summary)->call->summary.write((*summary)->self, profile, &writer.table,
			                                roster->log->terminal_width);
	pc_error ignored; // a buffer takes everything
	writer_finish(&writer, &ignored);
	log_block(roster->log, buffer_text(&text));
}

void outputs_conclude(struct destinations *destinations, const struct profile *profile)
{
	struct log *log = destinations->roster->log;
	if (!destinations->every_ns && log->most_detailed >= PC_LOG_INFO)
		print_summaries(destinations->roster, &profile->table);
	if (!destinations->every_ns || !profile->is_outside_range)
		outputs_print_notes(log, &profile->table);
	outputs_write(destinations, profile);
	vec_each (destination, &destinations->list)
		if (destination->stream && destination->was_written)
			tell_of_file(log, destination->stream);
}

bool outputs_render(const struct roster *roster, const pc_profile *profile, const char *extension,
                    pc_bytes_fn *take, void *context, pc_error *error)
{
	struct instance *instance = destinations_find_writer(roster, extension, false, error);
	if (!instance || !instance_start(instance, error))
		return false;
	SCOPED(writer) writer = {0};
	writer_init_callback(&writer, extension, take, context);
	return call_output(instance, profile, &writer, error);
}
