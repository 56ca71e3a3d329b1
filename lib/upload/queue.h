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
	bool is_open, has_thread;

	struct mutex mutex; // for the rest
	struct condition changed;
	VEC(struct upload) waiting;
	size_t waiting_size;
	bool is_sending, is_closing;
	uint64_t added_count, dropped_count;
	pc_error fault; // the latest
};

// Takes the upload's buffers. The first one starts the thread. Fill in `host` and `client` before it.
void queue_add(struct queue *queue, struct upload upload);
// After each profile. If no window follows, waits up to flush_timeout, and fails if any upload was dropped.
bool queue_end_profile(struct queue *queue, pc_error *error);
// The same wait at the end of a continuous recording, with a warning for what was dropped.
void queue_deinit(struct queue *queue);

// The options that a client and its queue read, beside `url`.
// clang-format off
#define UPLOAD_OPTIONS \
	{.name = "token", .help = "Sent as a bearer token", \
	 .flags = PC_OPTION_SECRET}, \
	{.name = "header", .help = "NAME: VALUE, sent with every request", \
	 .flags = PC_OPTION_LIST | PC_OPTION_SECRET}, \
	{.name = "ca_file", .help = "Trust the certificates in this PEM file", \
	 .type = PC_OPTION_PATH}, \
	{.name = "cert_file", .help = "A client certificate, as PEM", \
	 .type = PC_OPTION_PATH}, \
	{.name = "key_file", .help = "The client certificate's key", \
	 .type = PC_OPTION_PATH}, \
	{.name = "timeout", .help = "How long one request may take", \
	 .type = PC_OPTION_DURATION, .default_value = "10s", .minimum = NS_PER_MS, .maximum = 3600 * NS_PER_SECOND}, \
	{.name = "retry_delay", .help = "The wait after a first failure; it doubles, up to a minute", \
	 .type = PC_OPTION_DURATION, .default_value = "1s", .minimum = NS_PER_MS, .maximum = 60 * NS_PER_SECOND}, \
	{.name = "queue_size", .help = "How much may wait to be sent before the oldest is dropped", \
	 .type = PC_OPTION_SIZE, .default_value = "16M"}, \
	{.name = "flush_timeout", .help = "How long to keep trying once the recording has ended", \
	 .type = PC_OPTION_DURATION, .default_value = "10s"}
// clang-format on
