// The texts of HTTP. Any web page can send requests to a local port, so the servers share their guards.
#pragma once

#include "base/buffer.h"

// Percent-encodes all but letters, digits, "-._~" and the characters of `kept`.
void http_add_encoded(struct buffer *out, const char *text, const char *kept);
// Takes as long however much of `offered` is right. NULL is never the secret.
bool http_is_secret(const char *offered, const char *secret);

// A name that its owner points at 127.0.0.1 would make our replies same-origin for that owner's pages.
// Nobody can do that with an address.
enum http_host {
	HTTP_HOST_OTHER,
	HTTP_HOST_ADDRESS,
	HTTP_HOST_LOOPBACK, // or localhost
};

// Judges a Host header, which may be NULL. The port is free to differ, as it does through ssh.
enum http_host http_judge_host(const char *header);
