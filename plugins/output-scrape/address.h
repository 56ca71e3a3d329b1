// Where to listen: "PORT", ":PORT", "localhost:PORT", "IPV4:PORT" or "[IPV6]:PORT".
#pragma once

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include "base/error.h"

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} socket;
	char host[INET6_ADDRSTRLEN + 2]; // as in a URL
	bool is_loopback;
};

bool address_parse(const char *text, struct address *address, pc_error *error);
