#include "facts.h"

static void follow_run(struct facts *facts, const pc_run_event *run)
{
	facts->lacks_timeline |= run->flags & PC_RUN_NO_TIMELINE;
	facts->interval_ns = run->interval_ns ? run->interval_ns : facts->interval_ns;
	facts->title = run->title ? text_table_intern(&facts->texts, run->title) : facts->title;
	if (run->default_value)
		facts->default_value = text_table_intern(&facts->texts, run->default_value);
}

static void follow_metadata(struct facts *facts, const pc_metadata_event *metadata)
{
	pc_metadata_row fresh = {text_table_intern(&facts->texts, metadata->key),
	                         text_table_intern(&facts->texts, metadata->value)};
	vec_each (entry, &facts->metadata) {
		if (entry->key == fresh.key) {
			*entry = fresh;
			return;
		}
	}
	vec_push(&facts->metadata, fresh);
}

void facts_follow(struct facts *facts, const union event *event)
{
	if (event->header.type == PC_EVENT_RUN)
		follow_run(facts, &event->run);
	else if (event->header.type == PC_EVENT_METADATA)
		follow_metadata(facts, &event->metadata);
	else if (event->header.type == PC_EVENT_VALUE)
		vec_push(&facts->values, event_copy(event));
}

void facts_deinit(struct facts *facts)
{
	vec_each (value, &facts->values)
		event_destroy(*value);
	vec_deinit(&facts->values);
	vec_deinit(&facts->metadata);
	text_table_deinit(&facts->texts);
}
