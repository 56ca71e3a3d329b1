// Samples through Linux's perf events. recorder.h is the way in.
#include "doctor.h"
#include "recorder.h"

struct backend {
	const pc_host *host;
	struct recorder recorder;
};

// A failure to start would let another backend sample time in the event's place, so this comes earlier.
static bool create(const pc_host *host, void **self, pc_error *error)
{
	const struct event_kind *event = event_kind_named(host->option_text(host, "event", 0));
	if (event != event_kind_named("cpu-clock") && !event_kind_check(event, error))
		return false;
	struct backend *backend = *self = NEW(struct backend);
	backend->host = host;
	return true;
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	struct backend *backend = self;
	if (recorder_start(&backend->recorder, backend->host, recording, error))
		return true;
	recorder_deinit(&backend->recorder);
	return false;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct backend *backend = self;
	if (backend->host->option_text(backend->host, "cgroup", 0) &&
	    backend->recorder.plan.target != PC_TARGET_MACHINE)
		return fail(error, "--cgroup narrows a recording of the whole machine; use it with -a");
	if (pid > INT32_MAX)
		return fail(error, "there is no process %" PRIu64 "; check the pid with ps", pid);
	return targets_attach(&backend->recorder, (uint32_t)pid, error);
}

static uint32_t poll_records(void *self, uint64_t timeout_ns, pc_error *error)
{
	return recorder_poll(&((struct backend *)self)->recorder, timeout_ns);
}

static void set_paused(void *self, bool paused)
{
	recorder_set_paused(&((struct backend *)self)->recorder, paused);
}

static void stop(void *self)
{
	struct backend *backend = self;
	recorder_stop(&backend->recorder);
	recorder_deinit(&backend->recorder);
}

static void examine_machine(void *self, pc_finding_fn *report, void *context)
{
	doctor_examine_machine(report, context);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"event", "What to sample: CPU time, a hardware counter or page faults", PC_OPTION_TEXT,
	     .default_value = "cpu-clock", .choices = EVENT_NAMES, .flag = "-e --event"},
		{"event_period", "Sample once in so many events, rather than at the rate; not for cpu-clock",
	     PC_OPTION_INTEGER, .minimum = 1, .maximum = INT64_MAX, .flag = "--event-period"},
		{"cgroup",
	     "With -a, record only this cgroup and those inside it: its folder, or its name in /proc/PID/cgroup",
	     PC_OPTION_TEXT, .flag = "--cgroup"},
		{"kernel", "Take the kernel's stacks too, where that is permitted", PC_OPTION_BOOL,
	     .default_value = "yes", .flag = "--kernel"},
		{"cswitch_markers", "Add a marker for each stretch that a thread spends on a CPU", PC_OPTION_BOOL,
	     .default_value = "no", .flag = "--cswitch-markers"},
		{"wakes", "Take the stacks of threads that wake others through a futex, as --locks does",
	     PC_OPTION_BOOL, .default_value = "no"},
		{"stacks",
	     "How to take stacks: auto lets BPF copy just the live part where it may, copy always has the "
	     "kernel copy a fixed size",
	     PC_OPTION_TEXT, .default_value = "auto", .choices = "auto copy", .flag = "--stacks"},
		{"stack_limit", "The most stack to copy for one sample. Without BPF the kernel allows 64K",
	     PC_OPTION_SIZE, .default_value = "1M", .minimum = COPY_PAGE_SIZE, .maximum = COPY_MAX_SIZE,
	     .flag = "--stack-limit"},
		{"stack_memory", "The most kernel memory for BPF's copies of stacks, over all CPUs", PC_OPTION_SIZE,
	     .default_value = "128M", .minimum = 1 << 20, .maximum = INT64_MAX},
		{"timers",
	     "Whose time the timers count: each thread's, or with BPF each CPU's, which makes context switches "
	     "cheaper. auto takes cpu up to 2,000 Hz",
	     PC_OPTION_TEXT, .default_value = "auto", .choices = "auto thread cpu"},
		{"switches",
	     "Take records of context switches with timers on threads. They tell each brief thread's CPU time, "
	     "but make switches dearer",
	     PC_OPTION_BOOL, .default_value = "no"},
		{"buffer_size",
	     "The kernel's buffer for each CPU, as far as ulimit -l allows. By default it suits the rate",
	     PC_OPTION_SIZE, .minimum = 4096, .maximum = 1 << 30},
		{"readers",
	     "How many threads unwind. By default one for each 50,000 samples a second that the CPUs can give",
	     PC_OPTION_INTEGER, .minimum = 1, .maximum = 64},
	};
	static const pc_backend backend = {sizeof backend, 0, start, attach, poll_records, set_paused, stop};
	static const pc_doctor doctor = {sizeof doctor, 0, examine_machine};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "backend-perf",
		.summary = "Samples Linux programs, or the whole machine, through perf events",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
		PC_OPTIONS(options),
		.create = create,
		.destroy = free,
	};
	return &plugin;
}
