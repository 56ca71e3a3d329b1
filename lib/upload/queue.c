#include "queue.h"

#include "base/hash.h"

#define MAX_DELAY_NS (60 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (300 * NS_PER_SECOND)

static void upload_deinit(struct upload *upload)
{
	buffer_deinit(&upload->query);
	buffer_deinit(&upload->body);
}

static struct upload take_oldest(struct queue *queue)
{
	struct upload upload = queue->waiting.items[0];
	memmove(queue->waiting.items, queue->waiting.items + 1, --queue->waiting.count * sizeof upload);
	queue->waiting_size -= upload.body.size;
	return upload;
}

static void drop(struct queue *queue, struct upload upload)
{
	upload_deinit(&upload);
	queue->dropped_count++;
	// At 1, 2, 4, 8...: a long outage shows in the log without filling it.
	if (!queue->is_closing && !(queue->dropped_count & (queue->dropped_count - 1)))
		queue->host->log(queue->host, PC_LOG_WARNING, "uploads dropped so far: %" PRIu64 ". %s",
		                 queue->dropped_count, queue->fault.message);
}

static void insert(struct queue *queue, size_t position, struct upload upload)
{
	vec_resize(&queue->waiting, queue->waiting.count + 1);
	struct upload *slot = &queue->waiting.items[position];
	memmove(slot + 1, slot, (queue->waiting.count - 1 - position) * sizeof upload);
	*slot = upload;
	queue->waiting_size += upload.body.size;
	uint64_t limit = (uint64_t)queue->host->option_number(queue->host, "queue_size");
	while (queue->waiting_size > limit && queue->waiting.count > 1)
		drop(queue, take_oldest(queue));
}

// Doubles with each failure, less up to half at random so that a fleet does not return all at once.
static uint64_t back_off_ns(const struct queue *queue, unsigned failure_count)
{
	uint64_t delay_ns = (uint64_t)queue->host->option_number(queue->host, "retry_delay");
	while (--failure_count && delay_ns < MAX_DELAY_NS)
		delay_ns *= 2;
	delay_ns = MIN(delay_ns, MAX_DELAY_NS);
	return delay_ns - hash_mix(0, clock_now_ns()) % (delay_ns / 2 + 1);
}

static void send_uploads(void *context)
{
	struct queue *queue = context;
	LOCKED(&queue->mutex);
	uint64_t due_ns = 0;
	for (unsigned failure_count = 0; !queue->client->is_cancelled;) {
		uint64_t now_ns = clock_now_ns(), retry_after_ns;
		if (!queue->waiting.count || now_ns < due_ns) {
			condition_wait_for(&queue->changed, &queue->mutex,
			                   now_ns < due_ns ? due_ns - now_ns : MAX_DELAY_NS);
			continue;
		}
		struct upload upload = take_oldest(queue);
		upload.try_count++;
		pc_error fault;
		queue->is_sending = true;
		mutex_unlock(&queue->mutex);
		enum delivery delivery = client_send(queue->client, &upload, &retry_after_ns, &fault);
		mutex_lock(&queue->mutex);
		queue->is_sending = false;

		failure_count = delivery == DELIVERY_RETRY || delivery == DELIVERY_RETRY_LAST ? failure_count + 1 : 0;
		if (delivery != DELIVERY_DONE)
			queue->fault = fault;
		if (delivery == DELIVERY_DONE) {
			upload_deinit(&upload);
		} else if (delivery == DELIVERY_REFUSED) {
			drop(queue, upload);
		} else {
			if (failure_count == 1 && !queue->client->is_cancelled)
				queue->host->log(queue->host, PC_LOG_INFO, "an upload failed and will be tried again: %s",
				                 fault.message);
			uint64_t delay_ns = back_off_ns(queue, failure_count);
			due_ns = clock_now_ns() + MAX(delay_ns, MIN(retry_after_ns, MAX_RETRY_AFTER_NS));
			insert(queue, delivery == DELIVERY_RETRY ? 0 : queue->waiting.count, upload);
		}
		condition_wake_all(&queue->changed);
	}
}

static void open_queue(struct queue *queue)
{
	*queue = (struct queue){queue->host, queue->client, .is_open = true};
	error_set(&queue->fault, "%s is too slow; check its load, or raise queue_size", queue->client->host);
	mutex_init(&queue->mutex);
	condition_init(&queue->changed);
	queue->has_thread = thread_start(&queue->thread, "upload", send_uploads, queue, &queue->fault);
}

void queue_add(struct queue *queue, struct upload upload)
{
	if (!queue->is_open)
		open_queue(queue);
	LOCKED(&queue->mutex);
	queue->added_count++;
	insert(queue, queue->waiting.count, upload);
	condition_wake_all(&queue->changed);
}

static void flush(struct queue *queue)
{
	const pc_host *host = queue->host;
	uint64_t deadline_ns = clock_now_ns() + (uint64_t)host->option_number(host, "flush_timeout");
	LOCKED(&queue->mutex);
	queue->is_closing = true;
	while ((queue->waiting.count || queue->is_sending) && clock_now_ns() < deadline_ns &&
	       !host->interrupted(host))
		condition_wait_for(&queue->changed, &queue->mutex, 50 * NS_PER_MS);
	queue->client->is_cancelled = true;
	condition_wake_all(&queue->changed);
}

static bool close_queue(struct queue *queue, pc_error *error)
{
	if (!queue->is_open)
		return true;
	queue->is_open = false;
	if (queue->has_thread) {
		flush(queue);
		thread_join(&queue->thread);
	}
	while (queue->waiting.count)
		drop(queue, take_oldest(queue));
	vec_deinit(&queue->waiting);
	condition_deinit(&queue->changed);
	mutex_deinit(&queue->mutex);
	return !queue->dropped_count || fail(error, "%" PRIu64 " of %" PRIu64 " uploads were dropped: %s",
	                                     queue->dropped_count, queue->added_count, queue->fault.message);
}

bool queue_end_profile(struct queue *queue, pc_error *error)
{
	return queue->host->option_number(queue->host, "record.every") || close_queue(queue, error);
}

void queue_deinit(struct queue *queue)
{
	pc_error error;
	if (!close_queue(queue, &error))
		queue->host->log(queue->host, PC_LOG_WARNING, "%s", error.message);
}
