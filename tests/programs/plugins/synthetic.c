// The plugin backend-synthetic: emits `count` samples over 4096 stacks as fast as the core takes them.
// Its structs stop short, as if it had been built against older headers, and what follows them is junk.
#include <profcore/profcore.h>
#include <string.h>

enum {
	DEPTH = 12,
	BATCH = 20000
};

static const pc_recording *recording;
static int64_t sent_count;

static bool start(void *self, const pc_recording *given, pc_error *error)
{
	recording = given;
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	return true;
}

static void emit_malformed(pc_sink *sink, uint64_t now_ns)
{
	pc_sample_event no_frames = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, now_ns), .count = 1,
	                             .frame_count = 3};
	pc_mapping_event backwards = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, now_ns), .start = 2, .end = 1};
	pc_note_event unknown = {PC_EVENT(pc_note_event, 999, now_ns)}, no_size = {{0, PC_EVENT_NOTE}, "text"};
	const pc_event *events[] = {&no_frames.header, &backwards.header, &unknown.header, &no_size.header};
	for (size_t i = 0; i < sizeof events / sizeof *events; i++)
		sink->emit(sink, events[i]);
}

static uint32_t poll_once(void *self, uint64_t timeout_ns, pc_error *error)
{
	const pc_host *host = self;
	pc_sink *sink = recording->sink;
	int64_t count = host->option_number(host, "count");
	pc_frame sides[] = {pc_named_frame(sink, "left", PC_CATEGORY_USER),
	                    pc_named_frame(sink, "right", PC_CATEGORY_USER)};
	pc_thread_event thread = {
		{offsetof(pc_thread_event, name), PC_EVENT_THREAD}, PC_CHANGE_NAME, 1, 1, (const char *)1};
	sink->emit(sink, &thread.header);
	if (!sent_count && host->option_number(host, "malformed"))
		emit_malformed(sink, host->now_ns(host));
	for (int i = 0; i < BATCH && sent_count < count; i++, sent_count++) {
		pc_frame frames[DEPTH];
		for (int depth = 0; depth < DEPTH; depth++)
			frames[depth] = sides[sent_count >> depth & 1];
		pc_sample_event sample = {
			{offsetof(pc_sample_event, value_count), PC_EVENT_SAMPLE, host->now_ns(host)},
			.pid = 1,
			.tid = 1 + sent_count % 4,
			.count = 1,
			.cpu_ns = 1000000,
			.frames = frames,
			.frame_count = DEPTH,
			.value_count = 99,
			.label_count = 99};
		sink->emit(sink, &sample.header);
	}
	sink->advance(sink, host->now_ns(host));
	return sent_count < count ? PC_POLL_MORE : PC_POLL_DONE;
}

static void stop(void *self)
{
}

const pc_plugin *pc_plugin_entry(void)
{
	static const struct {
		const char *name, *help;
		uint32_t type, flags;
	} options[] = {{"count", "Samples to emit", PC_OPTION_INTEGER},
	               {"malformed", "Emit junk too", PC_OPTION_BOOL}};
	static const pc_backend backend = {sizeof backend, .start = start, .attach = attach, .poll = poll_once,
	                                   .stop = stop};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {0}};
	static pc_plugin plugin = {offsetof(pc_plugin, create),
	                           PC_ABI_VERSION,
	                           "backend-synthetic",
	                           "Makes samples up",
	                           interfaces,
	                           .options = (const pc_option *)options,
	                           .option_count = 2,
	                           .option_size = sizeof *options};
	memset(&plugin.create, 0xff, sizeof plugin - offsetof(pc_plugin, create));
	return &plugin;
}
