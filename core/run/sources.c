#include "sources.h"

bool sources_start(struct sources *sources, struct sink_plan plan,
                   pc_recording *(*copy_recording)(void *context), void *context, pc_error *error)
{
	plan.is_beside_backend = true;
	vec_each (entry, roster_team(plan.roster, PC_SOURCE)) {
		struct instance *instance = *entry;
		if (!instance_start(instance, error))
			return false;
		struct sink *sink = sink_create(plan, instance->section->name);
		if (!sink)
			return fail(error, "there are too many sources; leave out %s", instance->section->name);
		pc_recording *recording = copy_recording(context);
		recording->sink = &sink->table;
		sink_start_plugins(sink, recording);
		error_set(error, "it gave no reason");
		uint32_t result = instance->call->source.start(instance->self, recording, error);
		if (result == PC_START_READY)
			vec_push(&sources->list, (struct source){instance, sink});
		else
			sink_destroy(sink);
		if (result != PC_START_READY && result != PC_START_DECLINED)
			return fail_within(error, "%s", instance->section->name);
	}
	return true;
}

bool sources_attach(struct sources *sources, uint64_t pid, pc_error *error)
{
	vec_each (source, &sources->list) {
		const struct instance *instance = source->instance;
		error_set(error, "it could not attach, and gave no reason");
		if (instance->call->source.attach && !instance->call->source.attach(instance->self, pid, error))
			return fail_within(error, "%s", instance->section->name);
	}
	return true;
}

void sources_poll(struct sources *sources)
{
	vec_each (source, &sources->list)
		if (source->instance->call->source.poll)
			source->instance->call->source.poll(source->instance->self);
}

void sources_stop(struct sources *sources)
{
	vec_each (source, &sources->list) {
		if (source->instance->call->source.stop)
			source->instance->call->source.stop(source->instance->self);
		sink_destroy(source->sink);
	}
	vec_deinit(&sources->list);
}
