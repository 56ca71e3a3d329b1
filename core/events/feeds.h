// The rings between the producing threads and the drain thread, merged by time.
#pragma once

#include "base/ring.h"
#include "event.h"
#include "os/thread.h"

enum {
	MOST_FEEDS = 64
};

struct feed {
	struct feeds *all;
	struct ring ring;
	uint64_t order_ns;             // the producer's latest time
	_Atomic uint64_t watermark_ns; // nothing earlier follows; UINT64_MAX once it is closed
	uint64_t known_watermark_ns;   // the drain thread's copy
	// When a source last saw a program start. The backend must have told of that before the source's
	// samples are taken, or they would go to the program before, and their releases to the new one.
	_Atomic uint64_t program_start_ns;
	bool is_overflowing;
};

struct feeds {
	struct mutex mutex;
	struct condition has_work, has_room;
	bool was_woken;
	bool has_listeners;
	struct feed *list[MOST_FEEDS];
	_Atomic size_t count;
	size_t known_count;
	struct feed *taken_from;
};

void feeds_init(struct feeds *feeds);
void feeds_deinit(struct feeds *feeds);
// NULL when there are too many.
struct feed *feeds_open(struct feeds *feeds);

enum feed_result {
	FEED_SENT,
	FEED_FULL,
	FEED_TOO_LARGE
};

// For the producer. Waits for room, though only briefly if the event `may_drop`.
enum feed_result feed_send(struct feed *feed, const union event *event, bool may_drop);
// The samples in the ring may still point to it, so the drain thread releases it after them.
void feed_release_location(struct feed *feed, const pc_location *location);
void feed_publish(struct feed *feed);
void feed_close(struct feed *feed);

// For the drain thread, in rounds: wait, refresh, then take events until there is none.
void feeds_wait(struct feeds *feeds, uint64_t timeout_ns);
// Returns the time before which no event is still to come, once this round's are taken.
uint64_t feeds_refresh(struct feeds *feeds);
// The event lasts until the next call, and is the caller's to change.
union event *feeds_take(struct feeds *feeds);
