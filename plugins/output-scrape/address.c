#include "address.h"

#include "base/text.h"

static bool parse_host(const char *host, uint16_t port, struct address *address)
{
	snprintf(address->host, sizeof address->host, "%s", host);
	if (!text_matches(host, "[*]")) {
		struct sockaddr_in *v4 = &address->socket.v4;
		*v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
		address->is_loopback = text_starts_with(host, "127.");
		return inet_pton(AF_INET, host, &v4->sin_addr) == 1;
	}
	AUTO_FREE char *bare = text_copy_n(host + 1, strlen(host) - 2);
	struct sockaddr_in6 *v6 = &address->socket.v6;
	*v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
	bool is_valid = inet_pton(AF_INET6, bare, &v6->sin6_addr) == 1;
	address->is_loopback = IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return is_valid;
}

bool address_parse(const char *text, struct address *address, pc_error *error)
{
	const char *colon = strrchr(text, ':');
	AUTO_FREE char *host = text_copy_n(text, colon ? (size_t)(colon - text) : 0);
	uint64_t port;
	if (!text_to_number(colon ? colon + 1 : text, 10, &port) || port > UINT16_MAX ||
	    !parse_host(!*host || text_equal(host, "localhost") ? "127.0.0.1" : host, (uint16_t)port, address))
		return fail(error,
		            "cannot listen on \"%s\"; give a port, or an IP address and a port, as in 0.0.0.0:6060",
		            text);
	return true;
}
