#include "feeds.h"

#include "base/mem.h"

// Holds the deepest stack twice over, or some ten thousand usual samples.
enum {
	RING_SIZE = 4 << 20,
	WAKING_BACKLOG = RING_SIZE / 8,
	WAKING_STRIDE = RING_SIZE / 32
};
// How long a live backend waits before it drops samples. Its kernel buffers fill meanwhile.
static const uint64_t longest_wait_ns = 100 * NS_PER_MS;
// How long a source's full ring waits for the backend to tell of a new program.
static const uint64_t longest_lag_ns = 2 * NS_PER_SECOND;

struct record {
	uint64_t order_ns;
	uint64_t event[];
};

void feeds_init(struct feeds *feeds)
{
	*feeds = (struct feeds){0};
	mutex_init(&feeds->mutex);
	condition_init(&feeds->has_work);
	condition_init(&feeds->has_room);
}

void feeds_deinit(struct feeds *feeds)
{
	for (size_t i = 0; i < feeds->count; i++) {
		ring_deinit(&feeds->list[i]->ring);
		free(feeds->list[i]);
	}
	condition_deinit(&feeds->has_room);
	condition_deinit(&feeds->has_work);
	mutex_deinit(&feeds->mutex);
}

struct feed *feeds_open(struct feeds *feeds)
{
	if (feeds->count == MOST_FEEDS)
		return NULL;
	struct feed *feed = NEW(struct feed);
	feed->all = feeds;
	ring_init(&feed->ring, RING_SIZE);
	feeds->list[feeds->count] = feed;
	feeds->count++;
	return feed;
}

static void wake_drain(struct feeds *feeds)
{
	LOCKED(&feeds->mutex);
	feeds->was_woken = true;
	condition_wake_all(&feeds->has_work);
}

void feed_publish(struct feed *feed)
{
	// A ring that is emptied before its next event starts over, and so stays small.
	bool has_strode = feed->ring.written % WAKING_STRIDE < ring_unpublished(&feed->ring);
	ring_publish(&feed->ring);
	if (feed->order_ns > feed->watermark_ns)
		feed->watermark_ns = MIN(feed->order_ns, UINT64_MAX - 1);
	if (has_strode || ring_backlog(&feed->ring) >= WAKING_BACKLOG)
		wake_drain(feed->all);
}

void feed_close(struct feed *feed)
{
	ring_publish(&feed->ring);
	feed->watermark_ns = UINT64_MAX;
	wake_drain(feed->all);
}

static struct record *wait_for_room(struct feed *feed, size_t size, bool may_drop)
{
	feed_publish(feed);
	LOCKED(&feed->all->mutex);
	for (uint64_t deadline_ns = clock_now_ns() + longest_wait_ns;;) {
		struct record *record = ring_reserve(&feed->ring, size);
		if (record || (may_drop && (feed->is_overflowing || clock_now_ns() >= deadline_ns)))
			return record;
		condition_wait_for(&feed->all->has_room, &feed->all->mutex, longest_wait_ns);
	}
}

enum feed_result feed_send(struct feed *feed, const union event *event, bool may_drop)
{
	size_t size = sizeof(struct record) + event_packed_size(event);
	if (size > ring_largest_record(&feed->ring))
		return FEED_TOO_LARGE;
	struct record *record = ring_reserve(&feed->ring, size);
	if (!record)
		record = wait_for_room(feed, size, may_drop);
	feed->is_overflowing = !record;
	if (!record)
		return FEED_FULL;
	record->order_ns = feed->order_ns;
	event_pack(event, record->event);
	if (ring_unpublished(&feed->ring) >= WAKING_BACKLOG)
		feed_publish(feed);
	return FEED_SENT;
}

void feed_release_location(struct feed *feed, const pc_location *location)
{
	union event event = {.released = {PC_EVENT(struct location_event, EVENT_LOCATION_RELEASED, 0), location}};
	feed_send(feed, &event, false);
}

void feeds_wait(struct feeds *feeds, uint64_t timeout_ns)
{
	for (size_t i = 0; i < feeds->known_count; i++)
		ring_release(&feeds->list[i]->ring);
	LOCKED(&feeds->mutex);
	condition_wake_all(&feeds->has_room);
	if (!feeds->was_woken)
		condition_wait_for(&feeds->has_work, &feeds->mutex, timeout_ns);
	feeds->was_woken = false;
}

uint64_t feeds_refresh(struct feeds *feeds)
{
	uint64_t earliest_ns = UINT64_MAX;
	feeds->known_count = feeds->count;
	for (size_t i = 0; i < feeds->known_count; i++) {
		// The watermark first: it then promises nothing that the ring does not show.
		struct feed *feed = feeds->list[i];
		feed->known_watermark_ns = feed->watermark_ns;
		ring_refresh(&feed->ring);
		earliest_ns = MIN(earliest_ns, feed->known_watermark_ns);
	}
	bool is_crowded = false;
	for (size_t i = 0; i < feeds->known_count; i++) {
		const struct feed *feed = feeds->list[i];
		uint64_t start_ns = feed->program_start_ns;
		bool awaits_backend = start_ns > earliest_ns && clock_now_ns() < start_ns + longest_lag_ns;
		is_crowded |= !awaits_backend && ring_backlog(&feed->ring) > RING_SIZE / 2;
	}
	// A ring that is filling up cannot wait for a silent one, whose producer may be waiting for it.
	for (size_t i = 0; is_crowded && i < feeds->known_count; i++)
		feeds->list[i]->known_watermark_ns = UINT64_MAX;
	return earliest_ns;
}

union event *feeds_take(struct feeds *feeds)
{
	if (feeds->taken_from)
		ring_pop(&feeds->taken_from->ring);
	feeds->taken_from = NULL;
	struct record *earliest = NULL;
	uint64_t limit_ns = UINT64_MAX;
	for (size_t i = 0; i < feeds->known_count; i++) {
		struct feed *feed = feeds->list[i];
		struct record *record = ring_peek(&feed->ring);
		if (!record) {
			limit_ns = MIN(limit_ns, feed->known_watermark_ns);
		} else if (!earliest || record->order_ns < earliest->order_ns) {
			earliest = record;
			feeds->taken_from = feed;
		}
	}
	if (earliest && earliest->order_ns <= limit_ns)
		return (union event *)earliest->event;
	feeds->taken_from = NULL;
	return NULL;
}
