// --dump: a recording with waits that ends as soon as each thread has given a stack. So it needs no way of
// its own to pause a thread, and is as harmless as the backend. A listener ends it, a stage adds what the
// system tells of sleeping threads, and an output prints the last stacks.
#include "base/text.h"
#include "calltree/measure.h"
#include "os/thread.h"
#include "threads.h"
#include <profcore/profcore.h>
#include <profcore/stage.h>

// They choose the backend that pauses threads, and so has every register and a script's exact frames.
#if defined(__linux__)
#define SYSTEM_SETTINGS "record.backend=ptrace source-goroutines.list=yes "
#elif defined(__FreeBSD__)
#define SYSTEM_SETTINGS "record.backend=ptrace "
#elif defined(_WIN32)
#define SYSTEM_SETTINGS "record.backend=windows "
#else
#define SYSTEM_SETTINGS ""
#endif

struct dump {
	const pc_host *host;
	struct map awaited_tids; // the listener's
	struct mutex mutex;
	struct map sleepers; // the stage's, under the mutex
};

static bool start(void *self, pc_writer *writer, pc_error *error)
{
	const pc_host *host = ((struct dump *)self)->host;
	if (!host->option_number(host, "dump"))
		return fail(error, "its section does nothing without dump = yes");
	return host->option_text(host, "record.pid", 0) ||
	       fail(error, "--dump needs a running process: add -p PID or -p NAME");
}

static bool has_own_stack(const pc_sample_event *sample)
{
	const pc_frame *leaf = sample->frames;
	return (sample->count || sample->off_cpu_ns) && sample->frame_count &&
	       (leaf->kind != PC_FRAME_LOCATION || leaf->location->category != PC_CATEGORY_OTHER);
}

static void follow(void *self, const pc_event *event)
{
	struct dump *dump = self;
	size_t count_before = dump->awaited_tids.count;
	if (event->type == PC_EVENT_THREAD) {
		const pc_thread_event *thread = (const pc_thread_event *)event;
		if (thread->change == PC_CHANGE_NAME)
			map_insert(&dump->awaited_tids, thread->tid);
		else
			map_remove(&dump->awaited_tids, thread->tid);
	} else if (event->type == PC_EVENT_SAMPLE && has_own_stack((const pc_sample_event *)event)) {
		map_remove(&dump->awaited_tids, ((const pc_sample_event *)event)->tid);
	}
	if (count_before && !dump->awaited_tids.count) {
		const pc_run_service *run = pc_service(dump->host, PC_RUN_SERVICE);
		run->stop_recording(dump->host);
	}
}

struct stage {
	struct dump *dump;
	pc_sink *sink;
};

static void *open_stage(void *self, const pc_recording *recording, pc_sink *sink)
{
	struct dump *dump = self;
	return dump->host->option_number(dump->host, "dump")
	           ? mem_copy(&(struct stage){dump, sink}, sizeof(struct stage))
	           : NULL;
}

// The backend keeps a sleeping thread's stack only if the thread has not run meanwhile, so what is read here
// fits it.
static uint32_t walk_stack(void *state, pc_walk *walk, pc_walk_fn *next, void *next_context)
{
	const struct stage *stage = state;
	bool has_kernel_frames = walk->frame_count > 1;
	uint32_t result = next(next_context, walk);
	struct sleeper sleeper;
	if (!(walk->flags & PC_WALK_THREAD_STILL) || !sleeper_read(walk->pid, walk->tid, &sleeper))
		return result;
	if (!has_kernel_frames)
		sleeper_add_kernel_frames(stage->sink, walk);
	LOCKED(&stage->dump->mutex);
	struct map_slot *slot = map_insert(&stage->dump->sleepers, walk->tid);
	free(slot->pointer);
	slot->pointer = mem_copy(&sleeper, sizeof sleeper);
	return result;
}

static bool write_dump(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	struct dump *dump = self;
	SCOPED(functions) functions;
	functions_init(&functions, profile);
	SCOPED(dumped_threads) threads;
	LOCKED(&dump->mutex);
	dumped_threads_init(&threads, &functions, &dump->sleepers);
	if (!threads.count)
		return fail(error, "no thread is left to show: the process has ended, or the filters keep none");
	SCOPED(buffer) out = {0};
	dump_print(&out, &threads, &functions);
	return report_print(&out, error);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct dump *dump = *self = NEW(struct dump);
	dump->host = host;
	mutex_init(&dump->mutex);
	return true;
}

static void destroy(void *self)
{
	struct dump *dump = self;
	map_each (slot, &dump->sleepers)
		free(slot->pointer);
	map_deinit(&dump->sleepers);
	map_deinit(&dump->awaited_tids);
	mutex_deinit(&dump->mutex);
	free(dump);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "dump",
	     .help = "With -p, print every thread's stack once on standard output, and write no file",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no",
	     .flag = "--dump",
	     .implies = SYSTEM_SETTINGS
	     "record.off_cpu=yes record.rate=100 record.duration=3s report-summary.enabled=no"},
	};
	static const pc_listener listener = {sizeof listener, .start = start, .event = follow,
	                                     .flags = PC_LISTENER_USES_IDS};
	static const pc_stage stage = {sizeof stage, .open = open_stage, .walk = walk_stack, .close = free};
	static const pc_output output = {sizeof output, PC_OUTPUT_TIMELINE, write_dump};
	static const pc_interface interfaces[] = {
		{PC_LISTENER, &listener}, {PC_STAGE, &stage}, {PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-dump",
		.summary = "Prints every thread's stack, and points out deadlocks",
		.interfaces = interfaces,
		.priority = 1000, // the outermost stage, so that others see only user frames
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
