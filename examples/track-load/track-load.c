// A companion: the machine's load, as a counter on the timeline of the first process.
#include <profcore/profcore.h>
#include <stdlib.h>

struct tracker {
	const pc_host *host;
	pc_sink *sink;
	uint64_t pid;
};

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct tracker *tracker = *self = calloc(1, sizeof *tracker);
	if (!tracker)
		return PC_FAIL(error, "out of memory");
	tracker->host = host;
	return true;
}

static bool start(void *self, const pc_recording *recording)
{
	((struct tracker *)self)->sink = recording->sink;
	return recording->target != PC_TARGET_FILE;
}

static void observe(void *self, const pc_event *event)
{
	struct tracker *tracker = self;
	if (!tracker->pid && event->type == PC_EVENT_PROCESS)
		tracker->pid = ((const pc_process_event *)event)->pid;
}

static void report_load(void *self)
{
	struct tracker *tracker = self;
	double load;
	if (!tracker->pid || getloadavg(&load, 1) != 1)
		return;
	pc_counter_event counter = {
		PC_EVENT(pc_counter_event, PC_EVENT_COUNTER, tracker->host->now_ns(tracker->host)), tracker->pid,
		"Load in percent", "count", (int64_t)(100 * load)};
	tracker->sink->emit(tracker->sink, &counter.header);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_companion companion = {sizeof companion, .start = start, .observe = observe,
	                                       .poll = report_load};
	static const pc_interface interfaces[] = {{PC_COMPANION, &companion}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "track-load", .summary = "Tracks the machine's load",
		.interfaces = interfaces, .create = create,     .destroy = free,
	};
	return &plugin;
}
