#include "http.h"

#include "base/text.h"
#include <ctype.h>

void http_add_encoded(struct buffer *out, const char *text, const char *kept)
{
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		bool is_plain = (*at < 0x80 && isalnum(*at)) || strchr("-._~", *at) || strchr(kept, *at);
		buffer_format(out, is_plain ? "%c" : "%%%02X", *at);
	}
}

bool http_is_secret(const char *offered, const char *secret)
{
	if (!offered)
		return false;
	size_t length = strlen(secret), offered_length = strlen(offered);
	volatile uint8_t difference = length != offered_length;
	for (size_t i = 0; i < length; i++)
		difference |= (uint8_t)(secret[i] ^ offered[MIN(i, offered_length)]);
	return !difference;
}

enum http_host http_judge_host(const char *header)
{
	if (!header || !*header)
		return HTTP_HOST_OTHER;
	size_t length = *header == '[' ? strcspn(header, "]") : strcspn(header, ":");
	length += *header == '[' && header[length];
	uint64_t port;
	if (header[length] && !(header[length] == ':' && text_to_number(header + length + 1, 10, &port)))
		return HTTP_HOST_OTHER;
	AUTO_FREE char *name = text_copy_n(header, length);
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	bool is_ipv4 = text_matches(name, "?*.?*.?*.?*") && !name[strspn(name, "0123456789.")];
	bool is_ipv6 = *name == '[' && text_equal(name + 1 + strspn(name + 1, "0123456789abcdef:."), "]");
	if (text_equal(name, "localhost") || text_equal(name, "[::1]") ||
	    (is_ipv4 && text_starts_with(name, "127.")))
		return HTTP_HOST_LOOPBACK;
	return is_ipv4 || is_ipv6 ? HTTP_HOST_ADDRESS : HTTP_HOST_OTHER;
}
