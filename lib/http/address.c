#include "address.h"

#include "base/text.h"
#include <stdio.h>
#ifdef _WIN32
#define poll WSAPoll
#else
#include <poll.h>
#endif

bool address_parse(const char *text, struct address *address)
{
	memset(address, 0, sizeof *address);
	struct sockaddr_in *v4 = &address->socket.v4;
	if (inet_pton(AF_INET, text_equal(text, "localhost") ? "127.0.0.1" : text, &v4->sin_addr) == 1) {
		v4->sin_family = AF_INET;
		inet_ntop(AF_INET, &v4->sin_addr, address->host, sizeof address->host);
		address->is_loopback = text_starts_with(address->host, "127.");
		return true;
	}
	struct sockaddr_in6 *v6 = &address->socket.v6;
	AUTO_FREE char *bare =
		text_matches(text, "[*]") ? text_copy_n(text + 1, strlen(text) - 2) : text_copy(text);
	if (inet_pton(AF_INET6, bare, &v6->sin6_addr) != 1)
		return false;
	v6->sin6_family = AF_INET6;
	char spelled[INET6_ADDRSTRLEN];
	inet_ntop(AF_INET6, &v6->sin6_addr, spelled, sizeof spelled);
	snprintf(address->host, sizeof address->host, "[%s]", spelled);
	address->is_loopback = text_equal(spelled, "::1");
	return true;
}

bool socket_is_closed(uint64_t socket)
{
	struct pollfd wait = {.fd = socket, .events = POLLIN};
	char byte;
	return poll(&wait, 1, 0) > 0 && recv(wait.fd, &byte, 1, MSG_PEEK) <= 0;
}
