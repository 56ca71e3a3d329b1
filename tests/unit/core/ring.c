// The ring keeps order and loses nothing uncounted. CI runs this under ThreadSanitizer too.
#include "unit.h"

#include "events/feeds.h"
#include "random.h"

enum {
	RECORD_COUNT = 50000,
	PRODUCER_COUNT = 3,
	SAMPLE_COUNT = 20000,
	MOST_FRAMES = 100
};

struct stream {
	struct ring ring;
	uint64_t refused_count;
	_Atomic bool is_done;
};

static size_t length_of(uint64_t number)
{
	return 1 + hash_mix(0, number) % 60;
}

static void write_records(void *context)
{
	struct stream *stream = context;
	for (uint64_t number = 0; number < RECORD_COUNT; number++) {
		uint64_t *words = ring_reserve(&stream->ring, length_of(number) * sizeof *words);
		stream->refused_count += !words;
		for (size_t i = 0; words && i < length_of(number); i++)
			words[i] = number;
		if (!words || number % 7 == 0)
			ring_publish(&stream->ring);
		if (!words)
			clock_sleep(1);
	}
	ring_publish(&stream->ring);
	stream->is_done = true;
}

static void records_arrive_whole_and_in_order(void **state)
{
	struct stream stream = {0};
	struct thread writer;
	pc_error error;
	ring_init(&stream.ring, 1 << 14);
	assert_true(thread_start(&writer, "writer", write_records, &stream, &error));
	uint64_t read_count = 0, next = 0;
	for (bool was_done = false; !was_done; clock_sleep(1)) {
		was_done = stream.is_done;
		ring_refresh(&stream.ring);
		for (const uint64_t *words; (words = ring_peek(&stream.ring)); ring_pop(&stream.ring), read_count++) {
			assert_true(words[0] >= next);
			assert_int_equal(words[length_of(words[0]) - 1], words[0]);
			next = words[0] + 1;
		}
		ring_release(&stream.ring);
	}
	thread_join(&writer);
	assert_int_equal(read_count + stream.refused_count, RECORD_COUNT);
	ring_deinit(&stream.ring);
}

static void an_emptied_ring_starts_over(void **state)
{
	struct ring ring;
	ring_init(&ring, 1024);
	void *first = ring_reserve(&ring, 100);
	assert_ptr_not_equal(ring_reserve(&ring, 100), first);
	ring_publish(&ring);
	for (ring_refresh(&ring); ring_peek(&ring);)
		ring_pop(&ring);
	ring_release(&ring);
	assert_ptr_equal(ring_reserve(&ring, 100), first);
	ring_deinit(&ring);
}

static void an_empty_ring_takes_its_largest_record_anywhere(void **state)
{
	struct ring ring;
	ring_init(&ring, 1024);
	for (size_t small = 8; small < ring_largest_record(&ring); small += 8) {
		const size_t sizes[] = {small, ring_largest_record(&ring)};
		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			void *room = ring_reserve(&ring, sizes[i]);
			assert_non_null(room);
			ring_publish(&ring);
			ring_refresh(&ring);
			assert_ptr_equal(ring_peek(&ring), room);
			ring_pop(&ring);
			ring_release(&ring);
		}
	}
	ring_deinit(&ring);
}

struct producer {
	struct thread thread;
	struct feed *feed;
	uint64_t number, sample_count;
};

static void send_samples(void *context)
{
	struct producer *producer = context;
	pc_frame frames[MOST_FRAMES] = {{0}};
	for (uint64_t i = 1, seed = producer->number << 32; i <= producer->sample_count; i++) {
		producer->feed->order_ns += random_below(&seed, 100);
		frames[0].abs_addr = i;
		union event event = {.sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, producer->feed->order_ns),
		                                .tid = producer->number, .frames = frames,
		                                .frame_count = 1 + (uint32_t)random_below(&seed, MOST_FRAMES)}};
		feed_send(producer->feed, &event, false);
		if (i % 50 == 0)
			feed_publish(producer->feed);
	}
	feed_close(producer->feed);
}

// Returns how often time ran backwards.
static uint64_t merge(uint64_t sample_count)
{
	struct feeds feeds;
	struct producer producers[PRODUCER_COUNT];
	uint64_t counts[PRODUCER_COUNT] = {0}, last_ns = 0, reversal_count = 0;
	pc_error error;
	feeds_init(&feeds);
	for (size_t i = 0; i < PRODUCER_COUNT; i++) {
		producers[i] = (struct producer){.feed = feeds_open(&feeds), i, sample_count};
		assert_true(thread_start(&producers[i].thread, "producer", send_samples, &producers[i], &error));
	}
	for (uint64_t watermark_ns = 0; watermark_ns != UINT64_MAX;) {
		feeds_wait(&feeds, NS_PER_MS);
		watermark_ns = feeds_refresh(&feeds);
		for (const union event *event; (event = feeds_take(&feeds)); last_ns = event->header.time_ns) {
			assert_int_equal(event->sample.frames[0].abs_addr, ++counts[event->sample.tid]);
			reversal_count += event->header.time_ns < last_ns;
		}
	}
	for (size_t i = 0; i < PRODUCER_COUNT; i++) {
		thread_join(&producers[i].thread);
		assert_int_equal(counts[i], sample_count);
	}
	feeds_deinit(&feeds);
	return reversal_count;
}

static void rings_merge_by_time(void **state)
{
	assert_int_equal(merge(1000), 0);
}

static void full_rings_lose_nothing_and_keep_their_own_order(void **state)
{
	merge(SAMPLE_COUNT);
}

static void a_live_producer_drops_only_what_may_be_dropped(void **state)
{
	struct feeds feeds;
	feeds_init(&feeds);
	struct feed *feed = feeds_open(&feeds);
	union event event = {.sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, 0)}};
	uint64_t sent_count = 0, taken_count = 0;
	while (feed_send(feed, &event, true) == FEED_SENT)
		sent_count++;
	feeds_refresh(&feeds);
	while (feeds_take(&feeds))
		taken_count++;
	assert_true(sent_count > 0);
	assert_int_equal(taken_count, sent_count);
	feeds_wait(&feeds, 0);
	assert_int_equal(feed_send(feed, &event, true), FEED_SENT);
	feeds_deinit(&feeds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_arrive_whole_and_in_order),
		cmocka_unit_test(an_emptied_ring_starts_over),
		cmocka_unit_test(an_empty_ring_takes_its_largest_record_anywhere),
		cmocka_unit_test(rings_merge_by_time),
		cmocka_unit_test(full_rings_lose_nothing_and_keep_their_own_order),
		cmocka_unit_test(a_live_producer_drops_only_what_may_be_dropped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
