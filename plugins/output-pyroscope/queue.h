// Uploads wait here for a thread that sends them in order, and tries again with back-off. When the
// queue is full the oldest go, so a server that is down costs neither time nor unbounded memory.
#pragma once

#include "base/vec.h"
#include "client.h"
#include "os/thread.h"

struct queue {
	const pc_host *host;
	struct client *client;
	struct thread thread;

	struct mutex mutex; // for the rest
	struct condition changed;
	VEC(struct upload) waiting;
	size_t waiting_size;
	bool is_sending, is_closing;
	uint64_t added_count, dropped_count;
	pc_error fault; // the latest
};

bool queue_init(struct queue *queue, const pc_host *host, struct client *client, pc_error *error);
// Takes the upload's buffers.
void queue_add(struct queue *queue, struct upload upload);
// Waits for what is left, up to flush_timeout, and releases all. False if any upload was ever dropped.
bool queue_close(struct queue *queue, pc_error *error);
