// profcore's end of the greeting.
#pragma once

#include "base/error.h"
#include "greeting.h"
#include <profcore/profcore.h>

// Starts as {0}, which takes no greetings.
struct service {
	mach_port_t port;
};

// Takes over the right to `task`. The process is held until this returns.
typedef void service_visitor_fn(void *context, pid_t pid, task_t task);

// Registers the service, and has the library inserted into the programs that are launched from now on.
bool service_init(struct service *service, const pc_recording *recording, pc_error *error);
// Lets any process that is still waiting go on.
void service_deinit(struct service *service);
// Takes the greetings that have come, without waiting.
void service_take(struct service *service, service_visitor_fn *visit, void *context);

// Where the inserted library is. The caller frees the result.
char *service_library_path(pc_error *error);
