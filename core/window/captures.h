// Windows that other threads ask for while a recording runs, as a scrape does.
#pragma once

#include "os/thread.h"
#include "window.h"
#include <profcore/host.h>

struct capture {
	struct window *window;
	bool wants_totals;
	bool is_done;
	_Atomic bool is_abandoned;
};

struct captures {
	VEC(struct capture *) open; // the drain thread's own

	struct mutex mutex;
	struct condition finished;
	VEC(struct capture *) requested;
	bool takes_requests;
};

void captures_init(struct captures *captures, bool takes_requests);
void captures_deinit(struct captures *captures);
// Waits until the drain thread has filled and sealed the window. False when the recording is over.
bool captures_wait(struct captures *captures, struct capture *capture, pc_question_fn *is_wanted,
                   void *context);

// For the drain thread.
void captures_take_requests(struct captures *captures, const struct facts *facts, bool is_last_round);
// Hands the open one at `index` back to its thread.
void captures_finish(struct captures *captures, size_t index);
