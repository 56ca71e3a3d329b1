// What the server answers, apart from how bytes travel.
//
// Any web page can send requests to a loopback port. So all that comes from the profile or from this
// machine lies under a secret token, and a Host that another site could own is refused.
#pragma once

#include "base/buffer.h"
#include <profcore/host.h>

#define SITE_MAX_BODY_SIZE (8U << 20)

enum http_status {
	HTTP_OK = 200,
	HTTP_NO_CONTENT = 204,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_TOO_LARGE = 413,
};

struct site {
	const pc_host *host;
	const pc_profile *profile;
	struct span profile_bytes;
	const char *token;
	const char *viewer_folder; // optional
	bool is_loopback;          // whether the address that we listen on is
};

struct request {
	const char *method, *path;
	const char *host; // optional
	struct span body;
};

struct reply {
	enum http_status status;
	const char *content_type; // optional
	bool is_under_token;      // and so any origin may read it
	struct span fixed_body;   // lasts as long as the site; otherwise there is `body`
	struct buffer body;
};

// Whether the request's body is worth receiving.
bool site_wants_body(const struct site *site, const struct request *request);
// The caller deinitializes the reply's body.
struct reply site_answer(const struct site *site, const struct request *request);

// Answers one of the Firefox Profiler's JSON requests. False when there is none of that name.
bool api_answer(const struct site *site, const char *name, struct span request, struct buffer *reply);
