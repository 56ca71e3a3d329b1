/* A source that reports three goroutines, and then that the third has moved on. */
#include <profcore/profcore.h>

static const pc_host *host;
static pc_sink *sink;

static uint32_t start(void *self, const pc_recording *recording, pc_error *error)
{
	host = self;
	sink = recording->sink;
	return PC_START_READY;
}

static uint64_t target;

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	target = pid;
	return true;
}

static void report(int64_t id, const char *function, const char *state)
{
	pc_frame frame = pc_named_frame(sink, function, PC_CATEGORY_USER);
	pc_value one = {"goroutines", "count", 1};
	pc_label labels[] = {{"goroutine", NULL, NULL, id}, {PC_LABEL_STATE, state}};
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, host->now_ns(host)),
	                          .pid = target,
	                          .tid = target,
	                          .frames = &frame,
	                          .frame_count = 1,
	                          .values = &one,
	                          .value_count = 1,
	                          .labels = labels,
	                          .label_count = 2};
	sink->emit(sink, &sample.header);
}

static void poll_source(void *self)
{
	static int turn;
	for (int64_t id = 1; turn == 0 && id <= 3; id++)
		report(id, "main.handle", "sync.Mutex.Lock");
	if (turn++ == 0)
		report(3, "main.reply", "IO wait");
	sink->advance(sink, host->now_ns(host));
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_source source = {sizeof source, 0, start, attach, poll_source};
	static const pc_interface interfaces[] = {{PC_SOURCE, &source}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT, "source-made-up", "Reports three goroutines", interfaces,
	                                 PC_PLUGIN_DEFAULT};
	return &plugin;
}
