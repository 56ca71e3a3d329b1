// Checking a plugin's event, and copying it with all that it points to.
#pragma once

#include "base/common.h"
#include <profcore/events.h>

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
};

// Fills `event` in the core's own shape. Returns what is wrong with it, or NULL.
const char *event_take(union event *event, const pc_event *given);
size_t event_packed_size(const union event *event);
// Writes the event, and after it what it points to, but for modules and locations.
void event_pack(const union event *event, void *room);
