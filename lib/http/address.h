// The IP address and the port that a server listens on.
#pragma once

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include "base/common.h"

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} socket;
	char host[INET6_ADDRSTRLEN + 2]; // as in a URL
	bool is_loopback;
};

// Reads "localhost" or an IP address, which may be in brackets if it is IPv6. The port is then 0.
bool address_parse(const char *text, struct address *address);

// In network byte order.
static inline uint16_t *address_port(struct address *address)
{
	return address->socket.any.sa_family == AF_INET6 ? &address->socket.v6.sin6_port
	                                                 : &address->socket.v4.sin_port;
}

// Whether the other end has closed the connection. Takes nothing from it, and does not wait.
bool socket_is_closed(uint64_t socket);
