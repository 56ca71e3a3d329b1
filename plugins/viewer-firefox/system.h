// What differs between systems: posix.c and windows.c.
#pragma once

#include "base/error.h"
#include "http/address.h"
#include <microhttpd.h>

enum listen_result {
	LISTEN_DONE,
	LISTEN_BUSY,
	LISTEN_FAILED
};

// The error is set unless it is done.
enum listen_result socket_listen(const struct sockaddr *address, socklen_t size, MHD_socket *listener,
                                 pc_error *error);
// Ends the traffic both ways, and leaves the closing to its owner.
void socket_hang_up(MHD_socket connection);

// Whether the system's opener would show a window to whoever typed the command.
bool desktop_is_present(void);
// Whether a program that we start would have rights that its user only lent to us.
bool desktop_is_off_limits(void);
bool desktop_open(const char *url, pc_error *error);
// Starts a command apart from our terminal, so that Ctrl+C spares it. Does not wait.
bool desktop_start(const char *const *arguments, pc_error *error);
