// Runs inside each launched program, before its own code. Whatever fails here, the program goes on.
#include "../greeting.h"

#include <errno.h>
#include <stdlib.h>

enum {
	PATIENCE_MS = 5000
};

static void greet(mach_port_t service, mach_port_t task, mach_port_t reply)
{
	union {
		struct greeting greeting;
		char answer[sizeof(mach_msg_header_t) + MAX_TRAILER_SIZE];
	} message = {{
		.header = {.msgh_bits = MACH_MSGH_BITS(MACH_MSG_TYPE_COPY_SEND, MACH_MSG_TYPE_MAKE_SEND_ONCE) |
	                            MACH_MSGH_BITS_COMPLEX,
	               .msgh_size = sizeof(struct greeting),
	               .msgh_remote_port = service,
	               .msgh_local_port = reply,
	               .msgh_id = GREETING_ID},
		.body = {.msgh_descriptor_count = 1},
		.task = {.name = task, .disposition = MACH_MSG_TYPE_COPY_SEND, .type = MACH_MSG_PORT_DESCRIPTOR},
	}};
	mach_msg_return_t result = mach_msg(
		&message.greeting.header, MACH_SEND_MSG | MACH_SEND_TIMEOUT | MACH_RCV_MSG | MACH_RCV_TIMEOUT,
		sizeof(struct greeting), sizeof message, reply, PATIENCE_MS, MACH_PORT_NULL);
	// A message that could not be queued is handed back, with rights of its own. mach_msg_destroy releases
	// all but the reply right.
	if (result == MACH_SEND_TIMED_OUT) {
		mach_port_deallocate(mach_task_self(), message.greeting.header.msgh_local_port);
		mach_msg_destroy(&message.greeting.header);
	}
}

__attribute__((constructor)) static void hand_over_task(void)
{
	int saved_errno = errno;
	const char *name = getenv(SERVICE_VARIABLE);
	mach_port_t self = mach_task_self(), service = MACH_PORT_NULL, task = MACH_PORT_NULL, reply;
	// mach_task_self itself may be a right that the kernel does not let leave the process.
	if (name && bootstrap_look_up(bootstrap_port, name, &service) == KERN_SUCCESS &&
	    task_get_special_port(self, TASK_KERNEL_PORT, &task) == KERN_SUCCESS &&
	    mach_port_allocate(self, MACH_PORT_RIGHT_RECEIVE, &reply) == KERN_SUCCESS) {
		greet(service, task, reply);
		mach_port_mod_refs(self, reply, MACH_PORT_RIGHT_RECEIVE, -1);
	}
	if (MACH_PORT_VALID(task))
		mach_port_deallocate(self, task);
	if (MACH_PORT_VALID(service))
		mach_port_deallocate(self, service);
	errno = saved_errno;
}
