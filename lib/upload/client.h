// One HTTP POST at a time. No message from here holds a secret.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <curl/curl.h>
#include <profcore/profcore.h>
#include <stdatomic.h>

struct upload {
	struct buffer query, body;
	unsigned try_count;
};

enum delivery {
	DELIVERY_DONE,
	DELIVERY_RETRY,      // the server is down or busy
	DELIVERY_RETRY_LAST, // the fault may be this upload's, so the others go first
	DELIVERY_REFUSED     // it will never work
};

// A server's answer may echo the request's secrets, so a message must not quote it as it is.
struct answer {
	long status;
	struct buffer body;
};

// The settings that a plugin may take from elsewhere than its options. Any text may be NULL.
struct endpoint {
	const char *url, *path; // the path goes after the URL's own, unless that ends with it
	const char *example_url;
	const char *ca_file, *cert_file, *key_file;
	uint64_t timeout_ns;
	// Sets the remedy for any but DELIVERY_DONE.
	enum delivery (*judge)(void *context, const struct upload *upload, const struct answer *answer,
	                       pc_error *remedy);
	void *context;
};

struct client {
	struct endpoint endpoint;
	CURL *curl;
	struct curl_slist *headers;
	char *url;  // with any password
	char *host; // for messages
	atomic_bool is_cancelled;
};

// With the values of UPLOAD_OPTIONS.
struct endpoint endpoint_of_options(const pc_host *host);
// On failure too, call client_deinit.
bool client_init(struct client *client, const pc_host *host, struct endpoint endpoint, pc_error *error);
void client_deinit(struct client *client);
// Does nothing for a NULL text.
bool client_add_header(struct client *client, const char *prefix, const char *text, pc_error *error);
// *retry_after_ns is how long the server asked to be left alone, or 0.
enum delivery client_send(struct client *client, const struct upload *upload, uint64_t *retry_after_ns,
                          pc_error *error);
