// One request to Pyroscope's /ingest at a time. No message from here holds a secret.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <curl/curl.h>
#include <profcore/profcore.h>
#include <stdatomic.h>

struct upload {
	struct buffer query, body;
};

struct client {
	CURL *curl;
	struct curl_slist *headers;
	char *url;  // of /ingest, with any password
	char *host; // for messages
	atomic_bool is_cancelled;
};

enum delivery {
	DELIVERY_DONE,
	DELIVERY_RETRY,  // it may work later
	DELIVERY_REFUSED // it never will
};

// On failure too, call client_deinit.
bool client_init(struct client *client, const pc_host *host, pc_error *error);
void client_deinit(struct client *client);
// *retry_after_ns is how long the server asked to be left alone, or 0.
enum delivery client_send(struct client *client, const struct upload *upload, uint64_t *retry_after_ns,
                          pc_error *error);
