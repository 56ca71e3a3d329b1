// How a launched program hands its task port to profcore. The inserted library looks up the service that
// the environment names, sends a greeting, and waits until the reply right is used or given up.
#pragma once

#include <mach/mach.h>

#if __has_include(<servers/bootstrap.h>)
#include <servers/bootstrap.h>
#else
// Cross compilers lack that header. A name has room for 128 bytes.
kern_return_t bootstrap_check_in(mach_port_t bootstrap, const char *name, mach_port_t *receive_right);
kern_return_t bootstrap_look_up(mach_port_t bootstrap, const char *name, mach_port_t *send_right);
#endif

#define SERVICE_VARIABLE "PROFCORE_MACH_SERVICE"

enum {
	GREETING_ID = 0x70636f31
};

struct greeting {
	mach_msg_header_t header;
	mach_msg_body_t body;
	mach_msg_port_descriptor_t task;
};
