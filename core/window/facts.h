// What the sources say of the recording as a whole.
#pragma once

#include "base/hash.h"
#include "events/event.h"
#include <profcore/profile.h>

struct facts {
	uint64_t unix_time_ns, duration_ns, interval_ns;
	const char *title, *default_value;
	VEC(pc_metadata_row) metadata;
	VEC(union event *) values; // the pc_value_events so far
	bool lacks_timeline;
	struct text_table texts;
};

// Follows run, metadata and value events, but for the times in them.
void facts_follow(struct facts *facts, const union event *event);
void facts_deinit(struct facts *facts);

// The time since `origin_ns`, or 0 for an earlier one. PC_NO_TIME stays.
static inline uint64_t time_since(uint64_t time_ns, uint64_t origin_ns)
{
	return time_ns == PC_NO_TIME ? time_ns : time_ns - MIN(time_ns, origin_ns);
}
