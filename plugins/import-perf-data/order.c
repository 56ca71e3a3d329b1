#include "order.h"

#include "os/file.h"
#include "stream/unpack_limit.h"
#include <zstd.h>

enum {
	// Without rounds, the older half goes when the queue reaches one of these.
	MAX_QUEUED_COUNT = 1 << 20,
	MAX_COPIED_SIZE = 256 << 20,
	MAX_RECORD_SIZE = 1 << 20, // of a compressed record; the kernel's end at 64 KB
	INFLATE_STEP = 128 << 10,
	EVICTION_STEP = 16 << 20,
};

struct queued {
	uint64_t key_ns, time_ns, sequence;
	const struct event *event;
	struct span body;
	uint32_t type;
	uint16_t misc;
	bool is_copy;
};

struct order {
	struct recording *recording;
	record_fn *handle;
	void *context;
	VEC(struct queued) queue;
	uint64_t sequence, last_ns, latest_ns, safe_ns;
	size_t copied_size;
	const uint8_t *lowest, *highest; // what was touched of the file since the last eviction
	size_t touched_size;
	ZSTD_DStream *zstd;
	struct buffer inflated;
	uint64_t unpack_limit, packed_size, unpacked_size;
	bool is_damaged, has_trace;
};

static void order_deinit(struct order *order)
{
	vec_each (queued, &order->queue)
		if (queued->is_copy)
			free((void *)queued->body.data);
	vec_deinit(&order->queue);
	ZSTD_freeDStream(order->zstd);
	buffer_deinit(&order->inflated);
}

// Keeps the resident part of the file small.
static void touch(struct order *order, struct span part)
{
	if (!part.data)
		return;
	order->lowest = order->lowest ? MIN(order->lowest, part.data) : part.data;
	order->highest = order->highest ? MAX(order->highest, part.data) : part.data;
	order->touched_size += part.size;
	if (order->touched_size < EVICTION_STEP)
		return;
	mapped_file_evict((struct span){order->lowest, (size_t)(order->highest - order->lowest)});
	order->lowest = order->highest = NULL;
	order->touched_size = 0;
}

static int compare_queued(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;
	return a->key_ns != b->key_ns ? COMPARE(a->key_ns, b->key_ns) : COMPARE(a->sequence, b->sequence);
}

// Hands out the records up to a time, and at least `least_count`.
static void flush(struct order *order, uint64_t until_ns, size_t least_count)
{
	vec_sort(&order->queue, compare_queued);
	size_t count = 0;
	for (;
	     count < order->queue.count && (count < least_count || order->queue.items[count].key_ns <= until_ns);
	     count++) {
		const struct queued *queued = &order->queue.items[count];
		struct perfrec record = {queued->type, queued->misc, cursor_of(queued->body)};
		record.body.big_endian = order->recording->records.big_endian;
		order->handle(order->context, &record, queued->event, queued->time_ns);
		if (queued->is_copy) {
			order->copied_size -= queued->body.size;
			free((void *)queued->body.data);
		} else {
			touch(order, queued->body);
		}
	}
	order->queue.count -= count;
	if (count)
		memmove(order->queue.items, order->queue.items + count, order->queue.count * sizeof(struct queued));
}

static void enqueue(struct order *order, const struct perfrec *record, bool needs_copy)
{
	struct queued queued = {.sequence = order->sequence++,
	                        .event = recording_event_of(order->recording, record),
	                        .body = {record->body.data, record->body.size},
	                        .type = record->type,
	                        .misc = record->misc,
	                        .is_copy = needs_copy};
	const struct perfrec_attr *attr = queued.event ? &queued.event->attr : NULL;
	struct perfrec_origin origin;
	if (attr && perfrec_read_origin(record, attr, &origin) && origin.time_ns <= INT64_MAX)
		queued.time_ns = origin.time_ns;
	// perf's own description of what was running has the time 0, and goes first. A record that has no
	// time at all stays where it is.
	bool has_time = attr && attr->sample_id_all && record->type != PERFREC_SAMPLE;
	queued.key_ns = queued.time_ns || has_time ? queued.time_ns : order->last_ns;
	if (queued.time_ns)
		order->last_ns = queued.time_ns;
	order->latest_ns = MAX(order->latest_ns, queued.key_ns);
	if (needs_copy) {
		queued.body.data = mem_copy(queued.body.data, queued.body.size);
		order->copied_size += queued.body.size;
	}
	vec_push(&order->queue, queued);
	if (order->queue.count == MAX_QUEUED_COUNT || order->copied_size > MAX_COPIED_SIZE)
		flush(order, 0, (order->queue.count + 1) / 2);
}

static void take(struct order *order, const struct perfrec *record, bool needs_copy)
{
	if (record->type < PERFREC_FIRST_TOOL_TYPE) {
		enqueue(order, record, needs_copy);
	} else if (record->type == RECORD_FINISHED_ROUND) {
		flush(order, order->safe_ns, 0);
		order->safe_ns = order->latest_ns;
	} else if (record->type == RECORD_SIMPLEPERF_EVENT_ID) {
		recording_add_ids(order->recording, record->body);
	} else if (record->type == RECORD_AUXTRACE) {
		order->has_trace = true;
	}
}

// Takes the whole records, and keeps the start of the next.
static void take_inflated(struct order *order)
{
	struct cursor records = cursor_of(buffer_span(&order->inflated));
	records.big_endian = order->recording->records.big_endian;
	size_t taken = 0;
	for (struct perfrec record; recording_next_record(&records, &record); taken = records.offset)
		take(order, &record, true);
	size_t left = order->inflated.size - taken;
	memmove(order->inflated.data, order->inflated.data + taken, left);
	buffer_cut(&order->inflated, left);
	order->is_damaged |= left > MAX_RECORD_SIZE;
}

// Copies of a stack differ little, so perf's own files swell much further when they have those.
static uint64_t expected_ratio(const struct recording *recording)
{
	vec_each (event, &recording->events)
		if (event->attr.sample_type & PERFREC_STACK_USER)
			return 16;
	return 1;
}

// All compressed records together are one zstd stream, which ignores the bounds of the records inside.
static bool inflate(struct order *order, struct perfrec *record, pc_error *error)
{
	// The second kind is padded to 8 bytes, and so has to say its size.
	uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&record->body) : record->body.size;
	struct span bytes = cursor_span(&record->body, size);
	if (!order->zstd && !(order->zstd = ZSTD_createDStream()))
		mem_exhausted();
	order->is_damaged = record->body.failed;
	order->packed_size += bytes.size * expected_ratio(order->recording);
	ZSTD_inBuffer in = {bytes.data, bytes.size};
	for (bool has_more = true; has_more && !order->is_damaged;) {
		size_t kept = order->inflated.size;
		ZSTD_outBuffer out = {buffer_extend(&order->inflated, INFLATE_STEP), INFLATE_STEP};
		order->is_damaged = ZSTD_isError(ZSTD_decompressStream(order->zstd, &out, &in));
		buffer_cut(&order->inflated, kept + out.pos);
		order->unpacked_size += out.pos;
		if (!unpack_limit_check(order->unpack_limit, order->packed_size, order->unpacked_size, error))
			return false;
		take_inflated(order);
		has_more = in.pos < in.size || out.pos == out.size;
	}
	return true;
}

bool order_records(struct recording *recording, const pc_host *host, pc_sink *sink, record_fn *handle,
                   void *context, pc_error *error)
{
	SCOPED(order) order = {recording, handle, context,
	                       .unpack_limit = (uint64_t)host->option_number(host, UNPACK_LIMIT_OPTION)};
	struct perfrec record;
	for (struct cursor first = recording->first_records; perfrec_next(&first, &record);)
		handle(context, &record, recording->events.items, 0);

	struct cursor records = recording->records;
	size_t sound_size = 0;
	while (cursor_left(&records) && recording_next_record(&records, &record)) {
		if (record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED2)
			take(&order, &record, false);
		else if (!inflate(&order, &record, error))
			return false;
		if (order.is_damaged)
			break;
		touch(&order, (struct span){records.data + sound_size, records.offset - sound_size});
		sound_size = records.offset;
		if (!order.touched_size && host->interrupted(host))
			return fail(error, "interrupted");
	}
	flush(&order, UINT64_MAX, 0);

	if (recording->is_cut)
		emit_note(
			sink,
			"the file is cut short, or perf was killed before it finished it; the samples that are there "
			"were imported, but its build ids may be gone");
	else if (sound_size < records.size || order.inflated.size)
		emit_note(sink,
		          "the file is cut short or damaged after %zu of its %zu bytes of records; what comes before "
		          "was imported",
		          sound_size, records.size);
	if (order.has_trace)
		emit_note(
			sink,
			"its hardware trace was not decoded; `perf inject --itrace=i100usg --strip` makes samples of it");
	return true;
}
