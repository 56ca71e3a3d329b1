// Decides what a scraper's request gets, apart from any socket.
#pragma once

#include "base/common.h"

#define SCRAPE_PATH "/debug/pprof/profile"
#define HEAP_PATH "/debug/pprof/heap"
#define ALLOCS_PATH "/debug/pprof/allocs"

struct policy {
	const char *token; // or NULL
	bool is_loopback;
	uint64_t max_seconds;
};

// All but the first two may be NULL.
struct request {
	const char *method, *path;
	const char *host, *authorization; // headers
	const char *seconds, *token;      // of the query
};

struct verdict {
	unsigned status;
	const char *message;    // unless the status is 200
	uint64_t seconds;       // if it is; 0 asks for the heap as it stands
	const char *heap_value; // the one to show first, if the request is for the heap
};

struct verdict request_judge(const struct policy *policy, const struct request *request);
