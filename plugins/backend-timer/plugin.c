// Samples a launched program from inside, by a preloaded library.
#include "census.h"
#include "channel/program.h"
#include "os/thread.h"
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>

#define USE_PTRACE "--backend ptrace"

enum {
	// A census may take one part in this many of a CPU.
	CENSUS_SHARE = 100,
	// From this version on, a CPU timer's signal waits until the system call under way has finished.
#ifdef __aarch64__
	GENTLE_KERNEL = 5 * 1000 + 16,
#else
	GENTLE_KERNEL = 5 * 1000 + 10,
#endif
};

static const uint64_t read_interval_ns = 8 * NS_PER_MS, census_interval_ns = 20 * NS_PER_MS;

struct backend {
	const pc_host *host;
	struct family family;
	uint64_t census_due_ns;
};

static uint64_t kernel_tick_ns(void)
{
	struct timespec step = {0};
	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return MAX((uint64_t)step.tv_nsec, NS_PER_MS);
}

static uint64_t kernel_version(void)
{
	struct utsname system;
	uint64_t major = 0, minor = 0;
	const char *at = uname(&system) == 0 ? system.release : "";
	if (text_read_number(&at, 10, &major) && *at++ == '.')
		text_read_number(&at, 10, &minor);
	return major * 1000 + minor;
}

static bool check_target(const pc_host *host, const pc_recording *recording, pc_error *error)
{
	if (recording->target != PC_TARGET_LAUNCH)
		return fail(error, "it samples only programs that profcore starts");
	if (recording->off_cpu)
		return fail(error, "it sees no waits, which --off-cpu needs");
	struct program_traits traits = program_examine(recording->program, false);
	const char *obstacle = traits.is_go ? "a Go program" : program_obstacle(&traits);
	if (obstacle)
		return fail(error, "%s is %s, and cannot be sampled from inside", traits.name, obstacle);
	// What may disturb the program is left to the user's own choice.
	if (host->option_text(host, "record.backend", 0))
		return true;
	if (kernel_version() < GENTLE_KERNEL)
		return fail(error,
		            "on this kernel its signal can cut a system call short; --backend timer accepts that");
	if (traits.uses_liburing)
		return fail(error, "its signal can end a wait of liburing's early; --backend timer accepts that");
	return true;
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	struct backend *backend = self;
	struct family *family = &backend->family;
	struct channel *channel = &family->receiver.channel;
	if (!check_target(backend->host, recording, error) || !channel_init(channel, error) ||
	    !channel_preload(channel, recording, "timer", "PROFCORE_TIMER", error)) {
		channel_deinit(channel);
		return false;
	}
	// The kernel looks at CPU timers only on its tick. A timer of that very period would miss some.
	uint64_t tick_ns = kernel_tick_ns(), wanted_ns = NS_PER_SECOND / recording->rate_hz;
	channel->memory->interval = wanted_ns > tick_ns ? wanted_ns : MIN(wanted_ns, tick_ns / 4);
	channel->memory->stack_limit = (uint64_t)backend->host->option_number(backend->host, "stack_limit");
	family->interval_ns = MAX(wanted_ns, tick_ns);
	family->tick_ns = tick_ns;
	family_init(family, backend->host, recording->sink);

	pc_sink *sink = recording->sink;
	AUTO_FREE char *method =
		text_format("CPU timers in the program, at %" PRIu64 " Hz%s", NS_PER_SECOND / family->interval_ns,
	                wanted_ns < tick_ns ? ", the kernel's tick" : "");
	sink->emit(
		sink,
		&(pc_run_event){PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .interval_ns = family->interval_ns}.header);
	sink->emit(sink,
	           &(pc_metadata_event){PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), PC_META_METHOD, method}
	                .header);
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct family *family = &((struct backend *)self)->family;
	census_take(family, false); // of the last iteration
	family->reaped_ns = census_reaped_ns();
	family->launched = family_add(family, pid, NULL);
	return true;
}

static bool has_ended(const struct member *launched)
{
	siginfo_t info = {0};
	return !launched || waitid(P_PID, (id_t)launched->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
	       info.si_pid;
}

static uint32_t poll_channel(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct backend *backend = self;
	struct family *family = &backend->family;
	if (!has_ended(family->launched))
		clock_sleep(MIN(timeout_ns, read_interval_ns));
	bool is_done = has_ended(family->launched);
	if (is_done || clock_now_ns() >= backend->census_due_ns) {
		uint64_t cost_ns = census_take(family, false);
		backend->census_due_ns = clock_now_ns() + MAX(census_interval_ns, cost_ns * CENSUS_SHARE);
	} else {
		receiver_read(&family->receiver);
	}
	family->receiver.sink->advance(family->receiver.sink, family->receiver.time_ns);
	return is_done ? PC_POLL_DONE : PC_POLL_MORE;
}

static void emit_note(pc_sink *sink, const struct buffer *text)
{
	sink->emit(
		sink,
		&(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), buffer_text(text), "unsampled"}.header);
}

static void note_strangers(const struct family *family)
{
	SCOPED(buffer) text = {0};
	for (size_t i = 0; i < family->stranger_ns.count; i++) {
		buffer_format(&text, "%s%s (", i ? ", " : "the timer could not follow ",
		              family->strangers.texts.items[i]);
		text_add_duration(&text, (double)family->stranger_ns.items[i]);
		buffer_add_text(&text, " on CPU)");
	}
	if (!text.size)
		return;
	buffer_add_text(&text,
	                ", as happens to a program that is static or setuid, or starts as another user, in a "
	                "sandbox or with a cleared environment; try " USE_PTRACE);
	emit_note(family->receiver.sink, &text);
}

static void note_gap(const struct family *family, enum gap gap, const char *explanation)
{
	uint64_t gap_ns = family->gap_ns[gap], total_ns = family->sampled_ns;
	for (size_t i = 0; i < GAP_COUNT; i++)
		total_ns += family->gap_ns[i];
	if (gap_ns < 4 * family->interval_ns || gap_ns < total_ns / 20)
		return;
	SCOPED(buffer) text = {0};
	text_add_duration(&text, (double)gap_ns);
	buffer_format(&text, " of CPU time %s; perf events or " USE_PTRACE " may see more", explanation);
	emit_note(family->receiver.sink, &text);
}

static void stop(void *self)
{
	struct family *family = &((struct backend *)self)->family;
	family->receiver.channel.memory->is_closed = true;
	census_take(family, true);
	note_strangers(family);
	note_gap(
		family, GAP_BETWEEN_TICKS,
		"is under [not sampled]: the timer misses the start and end of programs and threads, the threads "
		"that the kernel starts, and programs with a seccomp filter or a tiny signal stack");
	note_gap(
		family, GAP_IN_CHILDREN,
		"is under [children, not sampled]: it went into the ends of processes, or into brief ones that do "
		"not load the timer's library");
	family_deinit(family);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct backend *backend = *self = NEW(struct backend);
	backend->host = host;
	return true;
}

static const pc_option options[] = {
	{.name = "stack_limit",
     .help = "The most stack to copy for one sample",
     .type = PC_OPTION_SIZE,
     .default_value = "8M",
     .minimum = 4096,
     .maximum = 8 << 20},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {sizeof backend, 0, start, attach, poll_channel, .stop = stop};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "backend-timer",
		.summary = "Samples a launched program from inside, with neither perf events nor ptrace",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 75,
		PC_OPTIONS(options),
		.create = create,
		.destroy = free,
	};
	return &plugin;
}
