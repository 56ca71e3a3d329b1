#include "service.h"

#include "os/file.h"
#include "os/system.h"
#include <dlfcn.h>
#include <unistd.h>

enum {
	// The words of an audit token that libbsm's audit_token_to_euid and audit_token_to_pid give.
	TOKEN_EUID = 1,
	TOKEN_PID = 5,
	MOST_AT_ONCE = 64, // so that a flood of processes does not stop the sampling
};

char *service_library_path(pc_error *error)
{
	Dl_info plugin;
	AUTO_FREE char *folder =
		path_folder(dladdr((const void *)service_init, &plugin) ? plugin.dli_fname : ".");
	AUTO_FREE char *path = path_join(folder, "macos/libprofcore-inserted.dylib");
	char *resolved = path_resolve(path);
	if (!resolved)
		error_set(error, "%s is missing; install profcore again", path);
	return resolved;
}

// launchd passes a variable with that prefix on to the XPC services that a program uses.
static void set_variable(const pc_recording *recording, const char *name, const char *value)
{
	AUTO_FREE char *for_services = text_format("__XPC_%s", name);
	recording->set_variable(recording, name, value);
	recording->set_variable(recording, for_services, value);
}

bool service_init(struct service *service, const pc_recording *recording, pc_error *error)
{
	AUTO_FREE char *library = service_library_path(error);
	uint64_t random;
	if (!library)
		return false;
	if (strchr(library, ':'))
		return fail(error, "dyld cannot insert %s; install profcore in a folder without a colon", library);
	if (!system_random(&random, sizeof random))
		return fail(error, "the system gives no random numbers");
	char name[128] = "";
	snprintf(name, sizeof name, "profcore.%d.%016" PRIx64, getpid(), random);
	kern_return_t result = bootstrap_check_in(bootstrap_port, name, &service->port);
	if (result != KERN_SUCCESS) {
		service->port = MACH_PORT_NULL;
		return fail(error, "launchd refused a Mach service (error %d); run profcore outside any sandbox",
		            result);
	}
	mach_port_limits_t limits = {.mpl_qlimit = MACH_PORT_QLIMIT_LARGE};
	mach_port_set_attributes(mach_task_self(), service->port, MACH_PORT_LIMITS_INFO,
	                         (mach_port_info_t)&limits, MACH_PORT_LIMITS_INFO_COUNT);

	const char *others = recording->get_variable(recording, "DYLD_INSERT_LIBRARIES");
	AUTO_FREE char *libraries =
		others && *others ? text_format("%s:%s", others, library) : text_copy(library);
	set_variable(recording, "DYLD_INSERT_LIBRARIES", libraries);
	set_variable(recording, SERVICE_VARIABLE, name);
	return true;
}

void service_deinit(struct service *service)
{
	if (MACH_PORT_VALID(service->port))
		mach_port_mod_refs(mach_task_self(), service->port, MACH_PORT_RIGHT_RECEIVE, -1);
	service->port = MACH_PORT_NULL;
}

struct received {
	struct greeting greeting;
	mach_msg_audit_trailer_t trailer; // here only when the message has a greeting's size
};

// The kernel writes the trailer, so it tells truly who sent the message.
static bool is_sound(const struct received *message, pid_t *pid)
{
	const struct greeting *greeting = &message->greeting;
	const unsigned *token = message->trailer.msgh_audit.val;
	return greeting->header.msgh_id == GREETING_ID && greeting->header.msgh_size == sizeof *greeting &&
	       (greeting->header.msgh_bits & MACH_MSGH_BITS_COMPLEX) &&
	       greeting->body.msgh_descriptor_count == 1 && greeting->task.type == MACH_MSG_PORT_DESCRIPTOR &&
	       greeting->task.disposition == MACH_MSG_TYPE_PORT_SEND &&
	       (geteuid() == 0 || token[TOKEN_EUID] == geteuid()) &&
	       pid_for_task(greeting->task.name, pid) == KERN_SUCCESS && (unsigned)*pid == token[TOKEN_PID];
}

void service_take(struct service *service, service_visitor_fn *visit, void *context)
{
	const mach_msg_option_t options = MACH_RCV_MSG | MACH_RCV_TIMEOUT |
	                                  MACH_RCV_TRAILER_TYPE(MACH_MSG_TRAILER_FORMAT_0) |
	                                  MACH_RCV_TRAILER_ELEMENTS(MACH_RCV_TRAILER_AUDIT);
	for (unsigned count = 0; MACH_PORT_VALID(service->port) && count < MOST_AT_ONCE; count++) {
		struct received message = {0};
		mach_msg_header_t *header = &message.greeting.header;
		if (mach_msg(header, options, 0, sizeof message, service->port, 0, MACH_PORT_NULL) !=
		    MACH_MSG_SUCCESS)
			return;
		pid_t pid;
		if (is_sound(&message, &pid)) {
			visit(context, pid, message.greeting.task.name);
			message.greeting.task.name = MACH_PORT_NULL;
		}
		// Giving up the reply right is the answer: the kernel tells the sender of it.
		mach_msg_destroy(header);
	}
}
