// Reads the processes' resident memory in turn, a few at a time, so the cost does not grow with their number.
#include "base/hash.h"
#include "resident.h"
#include <profcore/profcore.h>

#define READS_PER_ROUND 16
// A level that has not changed is repeated this often, so that its graph goes on.
#define REPEAT_NS (500 * NS_PER_MS)
// The whole machine's processes are many, and such a recording may run for weeks.
#define MACHINE_SLOWDOWN 25

struct process {
	uint64_t pid, level, emitted_ns;
	uint64_t known_ns; // when it had `level`, if that has yet to be emitted
};

struct tracker {
	const pc_host *host;
	pc_sink *sink;
	uint64_t interval_ns, due_ns;
	VEC(struct process) processes;
	struct map rows; // by pid
	size_t next_row;
};

static void forget(struct tracker *tracker, uint64_t pid)
{
	struct map_slot *slot = map_find(&tracker->rows, pid);
	if (!slot)
		return;
	size_t row = (size_t)slot->number;
	tracker->processes.items[row] = tracker->processes.items[--tracker->processes.count];
	map_insert(&tracker->rows, tracker->processes.items[row].pid)->number = row;
	map_remove(&tracker->rows, pid);
}

// The first poll is a while away, and the graph should start when the process or the recording does.
static struct process first_sight(const struct tracker *tracker, const pc_process_event *event)
{
	if (event->change == PC_CHANGE_EXEC)
		return (struct process){event->pid, .known_ns = event->header.time_ns};
	if (tracker->due_ns || tracker->processes.count >= READS_PER_ROUND)
		return (struct process){event->pid};
	return (struct process){event->pid, resident_bytes(event->pid),
	                        .known_ns = tracker->host->now_ns(tracker->host)};
}

static void observe(void *self, const pc_event *event)
{
	struct tracker *tracker = self;
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type != PC_EVENT_PROCESS)
		return;
	forget(tracker, process->pid);
	if (process->change != PC_CHANGE_END) {
		map_insert(&tracker->rows, process->pid)->number = tracker->processes.count;
		vec_push(&tracker->processes, first_sight(tracker, process));
	}
}

static void emit_level(struct tracker *tracker, struct process *process, uint64_t level, uint64_t time_ns)
{
	*process = (struct process){process->pid, level, time_ns};
	pc_counter_event counter = {PC_EVENT(pc_counter_event, PC_EVENT_COUNTER, time_ns), process->pid, "RSS",
	                            "bytes", (int64_t)level};
	tracker->sink->emit(tracker->sink, &counter.header);
}

static void measure(struct tracker *tracker, struct process *process, uint64_t now_ns)
{
	uint64_t level = resident_bytes(process->pid);
	if (!level) {
		forget(tracker, process->pid);
		return;
	}
	if (process->known_ns)
		emit_level(tracker, process, process->level, process->known_ns);
	if (level != process->level || now_ns - process->emitted_ns >= REPEAT_NS)
		emit_level(tracker, process, level, now_ns);
}

static void poll_processes(void *self)
{
	struct tracker *tracker = self;
	uint64_t now_ns = tracker->host->now_ns(tracker->host);
	if (now_ns < tracker->due_ns)
		return;
	tracker->due_ns = now_ns + tracker->interval_ns;
	for (size_t left = MIN(tracker->processes.count, READS_PER_ROUND); left && tracker->processes.count;
	     left--) {
		tracker->next_row = (tracker->next_row + 1) % tracker->processes.count;
		measure(tracker, &tracker->processes.items[tracker->next_row], now_ns);
	}
}

static void stop(void *self)
{
	struct tracker *tracker = self;
	tracker->due_ns = 0;
	poll_processes(tracker);
}

static bool start(void *self, const pc_recording *recording)
{
	struct tracker *tracker = self;
	tracker->sink = recording->sink;
	tracker->interval_ns = (uint64_t)tracker->host->option_number(tracker->host, "interval");
	if (recording->target == PC_TARGET_MACHINE)
		tracker->interval_ns *= MACHINE_SLOWDOWN;
	return recording->target != PC_TARGET_FILE;
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct tracker *tracker = *self = NEW(struct tracker);
	tracker->host = host;
	return true;
}

static void destroy(void *self)
{
	struct tracker *tracker = self;
	vec_deinit(&tracker->processes);
	map_deinit(&tracker->rows);
	free(tracker);
}

static const pc_option options[] = {
	{.name = "interval",
     .help = "The least time between readings, each of up to 16 processes; 25 times this with -a",
     .type = PC_OPTION_DURATION,
     .default_value = "20ms",
     .minimum = NS_PER_MS,
     .maximum = 3600 * NS_PER_SECOND},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_companion companion = {sizeof companion, .start = start, .observe = observe,
	                                       .poll = poll_processes, .stop = stop};
	static const pc_interface interfaces[] = {{PC_COMPANION, &companion}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "track-memory",
		.summary = "Adds a graph of each process's resident memory to the timeline",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
