#include "listeners.h"

#include "viewers.h"

static bool start(struct destination *destination, pc_error *error)
{
	struct instance *instance = destination->instance;
	if (!instance_start(instance, error))
		return false;
	if (!plugin_offers(instance->section->plugin, PC_LISTENER))
		return true;
	if (destination->path && !destination->is_output) {
		destination->stream = NEW(struct writer);
		if (!writer_init(destination->stream, destination->path, error))
			return false;
		destination->stream->keeps_old = destination->keeps_old;
	}
	error_set(error, "it gave no reason");
	destination->is_listening = instance->call->listener.start(
		instance->self, destination->stream ? &destination->stream->table : NULL, error);
	return destination->is_listening || fail_within(error, "%s failed to start", instance->section->name);
}

bool listeners_start(struct destinations *destinations, struct timeline_plan *plan, pc_error *error)
{
	plan->wants_times =
		destinations->serves_input || viewers_find(destinations, NULL) || destinations->plan->needs_times;
	plan->wants_samples = !plan->is_live || plan->wants_times;
	for (size_t i = 0; i < destinations->list.count;) {
		struct destination *destination = &destinations->list.items[i];
		if (!start(destination, error)) {
			if (destinations->list.count == 1)
				return false;
			log_failure(destinations->roster->log, error);
			destinations_drop(destinations, i);
			continue;
		}
		if (destination->is_listening)
			vec_push(&destinations->listeners, destination->instance);
		const pc_output *output = &destination->instance->call->output;
		plan->wants_times |= output->wants_timeline && destination->path
		                         ? output->wants_timeline(destination->path)
		                         : output->flags & PC_OUTPUT_TIMELINE;
		plan->wants_samples |= destination->is_output || destination->stream;
		i++;
	}
	return true;
}

void listeners_publish(struct destinations *destinations)
{
	pc_error error;
	vec_each (destination, &destinations->list)
		if (destination->stream && !writer_publish(destination->stream, &error))
			log_failure(destinations->roster->log, &error);
}

void listeners_stop(struct destinations *destinations, bool succeeded)
{
	vec_each (destination, &destinations->list) {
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
			log_failure(destinations->roster->log, &error);
	}
}
