// Samples on macOS by suspending each running thread in turn.
#include "darwin/signature.h"
#include "family.h"
#include "os/system.h"
#include "service.h"
#include <time.h>
#include <unistd.h>

// A new process is held for no longer than this, even while the recording is paused.
#define LONGEST_SLEEP_NS (2 * NS_PER_MS)

struct backend {
	const pc_host *host;
	struct service service;
	struct family family;
};

static void take_greeting(void *family, pid_t pid, task_t task)
{
	family_add(family, pid, task, PC_CHANGE_START);
}

// mach_msg counts its timeout in whole milliseconds, which is too coarse to time the ticks.
static bool wait_for_tick(void *self, uint64_t timeout_ns)
{
	struct backend *backend = self;
	struct timespec duration = {.tv_nsec = (long)MIN(timeout_ns, LONGEST_SLEEP_NS)};
	bool was_undisturbed = !timeout_ns || nanosleep(&duration, NULL) == 0;
	service_take(&backend->service, take_greeting, &backend->family);
	family_update(&backend->family);
	return was_undisturbed;
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	static const struct sampler_system system = {wait_for_tick,           process_inspect,
	                                             process_request_stack,   process_read,
	                                             process_update_mappings, process_release};
	struct backend *backend = self;
	if (recording->target == PC_TARGET_MACHINE)
		return fail(error, "macOS lets no program sample the whole machine; name processes with -p");
	if (recording->target == PC_TARGET_LAUNCH) {
		if (!service_init(&backend->service, recording, error))
			return false;
		// Only a warning, since System Integrity Protection may be off.
		AUTO_FREE char *refusal = program_refusal(recording->program, HOST_ARCH_NAME);
		if (refusal)
			backend->host->log(backend->host, PC_LOG_WARNING, "expect no samples: %s", refusal);
	}
	backend->family =
		(struct family){recording, sampler_create(recording, &system, self, "Mach thread suspension")};
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct family *family = &((struct backend *)self)->family;
	if (pid == 0 || pid > INT32_MAX)
		return fail(error, "there is no process %" PRIu64, pid);
	if (family->recording->target == PC_TARGET_PROCESSES)
		return family_attach(family, (pid_t)pid, error);
	family_expect(family, (pid_t)pid);
	return true;
}

static uint32_t poll_samples(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct family *family = &((struct backend *)self)->family;
	// The sampler is done whenever it has no thread, as before the first greeting.
	sampler_poll(family->sampler, timeout_ns);
	return family_is_empty(family) ? PC_POLL_DONE : PC_POLL_MORE;
}

static void set_paused(void *self, bool is_paused)
{
	sampler_set_paused(((struct backend *)self)->family.sampler, is_paused);
}

static void stop(void *self)
{
	struct backend *backend = self;
	service_deinit(&backend->service);
	family_deinit(&backend->family);
}

static void examine_machine(void *self, pc_finding_fn *report, void *context)
{
	pc_error error;
	AUTO_FREE char *library = service_library_path(&error);
	if (library)
		report(context, PC_VERDICT_GOOD, "programs can be launched and sampled", NULL);
	else
		report(context, PC_VERDICT_MISSING, "programs cannot be launched", error.message);
	AUTO_FREE char *program = system_executable_path();
	if (geteuid() == 0 || (program && program_is_granted(program, HOST_ARCH_NAME, DEBUGGER_ENTITLEMENT)))
		report(context, PC_VERDICT_GOOD, "running programs can be attached to (-p)", NULL);
	else
		report(context, PC_VERDICT_LIMITED, "running programs cannot be attached to (-p)", "profcore setup");
}

static void examine_binary(void *self, const char *path, pc_finding_fn *report, void *context)
{
	AUTO_FREE char *refusal = program_refusal(path, HOST_ARCH_NAME);
	if (refusal)
		report(context, PC_VERDICT_MISSING, "it cannot be sampled when launched", refusal);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct backend *backend = *self = NEW(struct backend);
	backend->host = host;
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {sizeof backend,       .start = start,           .attach = attach,
	                                   .poll = poll_samples, .set_paused = set_paused, .stop = stop};
	static const pc_doctor doctor = {sizeof doctor, .examine_machine = examine_machine,
	                                 .examine_binary = examine_binary};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "backend-mach",
		.summary = "Samples programs on macOS by briefly suspending their threads",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
		.create = create,
		.destroy = free,
	};
	return &plugin;
}
