// Small plugins that show what an author may run into. -DKIND picks one, and -DNAME names it.
#include <profcore/profcore.h>

#ifndef KIND
#define KIND PC_COMMAND, &command
#define NAME "command-try"
#endif
#ifndef GREETING
#define GREETING "hello"
#endif

static const pc_recording *recording;

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	const pc_host *host = self;
	if (!count)
		return PC_FAIL(error, "no key in the lock");
	// A failure that it gets over.
	host->load_profile(host, operands[0], error);
	puts(host->option_text(host, "greeting", 0));
#ifdef UNRESOLVED
	extern void no_such_function(void);
	no_such_function();
#endif
	return 0;
}

static bool start(void *self, const pc_recording *given, pc_error *error)
{
	recording = given;
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	return true;
}

static uint32_t poll_once(void *self, uint64_t timeout_ns, pc_error *error)
{
	const pc_host *host = self;
	pc_frame frame = pc_named_frame(recording->sink, "send", PC_CATEGORY_USER);
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, host->now_ns(host)),
	                          .frames = &frame, .frame_count = 1,
	                          .values = &(pc_value){"packets", "count", 7}, .value_count = 1};
	recording->sink->emit(recording->sink, &sample.header);
	return PC_POLL_DONE;
}

static void stop(void *self)
{
}

const pc_command command = {sizeof command, .run = run};
const pc_backend backend = {sizeof backend, .start = start, .attach = attach, .poll = poll_once,
                            .stop = stop};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {{"greeting", "What to say", .default_value = GREETING}};
	static const pc_interface interfaces[] = {{KIND}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT, NAME, "FILE: tries", interfaces, PC_OPTIONS(options)};
	return &plugin;
}
