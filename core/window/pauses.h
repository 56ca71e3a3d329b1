// The time that a live recording keeps: from its start to its deadline, less its pauses.
#pragma once

#include "facts.h"
#include "os/thread.h"

struct pauses {
	// The drain thread's own.
	VEC(struct pause {
		uint64_t time_ns;
		bool is_paused;
	}) coming;
	uint64_t resumed_ns, deadline_ns;
	bool is_paused, was_ever_paused;

	struct mutex mutex;
	VEC(struct pause) requested;
};

void pauses_init(struct pauses *pauses);
void pauses_deinit(struct pauses *pauses);
// Any thread may call this.
void pauses_request(struct pauses *pauses, uint64_t time_ns, bool is_paused);
void pauses_take_requests(struct pauses *pauses);
// Whether the sample falls in that time. A wait is cut to it.
bool pauses_admit(struct pauses *pauses, pc_sample_event *sample);
