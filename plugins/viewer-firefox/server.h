// HTTP for a site, on the calling thread.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "site.h"

struct endpoint {
	char host[64]; // as a URL spells it
	unsigned port;
	bool is_loopback;
};

struct server {
	const struct site *site;
	uint64_t timeout_ns; // for a request to arrive whole
	struct endpoint endpoint;
	struct MHD_Daemon *daemon;
	VEC(struct client *) clients;
	uint64_t busy_ns; // spent on answers, which no client is blamed for
};

// `port` is N, or N+ for the first free one from there.
bool server_check(const char *address, const char *port, pc_error *error);
bool server_listen(struct server *server, const char *address, const char *port, pc_error *error);
// Until the user interrupts.
bool server_run(struct server *server, pc_error *error);
void server_deinit(struct server *server);
