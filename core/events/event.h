// Checking a plugin's event, and copying it with all that it points to.
#pragma once

#include "base/common.h"
#include <profcore/events.h>

// The core's own event: a plugin is done with a location, once the samples before this are filed.
enum {
	EVENT_LOCATION_RELEASED = 1 << 16
};

struct location_event {
	pc_event header;
	const pc_location *location;
};

union event {
	pc_event header;
	pc_run_event run;
	pc_metadata_event metadata;
	pc_note_event note;
	pc_process_event process;
	pc_thread_event thread;
	pc_mapping_event mapping;
	pc_sample_event sample;
	pc_marker_event marker;
	pc_counter_event counter;
	pc_lost_event lost;
	pc_value_event value;
	pc_release_event release;
	pc_labels_event labels;
	struct location_event released;
};

// Whether it changes which processes, threads and mappings there are.
static inline bool event_is_state(const union event *event)
{
	uint32_t type = event->header.type;
	return type == PC_EVENT_PROCESS || type == PC_EVENT_THREAD || type == PC_EVENT_MAPPING;
}

// Fills `event` in the core's own shape. Returns what is wrong with it, or NULL.
const char *event_take(union event *event, const pc_event *given);
const char *event_fault(const union event *event);
size_t event_packed_size(const union event *event);
// Writes the event, and after it what it points to, but for modules and locations.
void event_pack(const union event *event, void *room);
// A packed copy that holds a sample's locations.
union event *event_copy(const union event *event);
// Takes NULL too.
void event_destroy(union event *copy);
