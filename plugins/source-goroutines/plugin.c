// Go parks a waiting goroutine and lets its thread go on, so no thread's stack shows that wait. This source
// looks at the goroutines on a thread of its own. A companion tells it which processes there are.
#include "base/text.h"
#include "linux/proc.h"
#include "os/thread.h"
#include "stays.h"
#include <profcore/profcore.h>
#include <time.h>

enum {
	// The rest after a look is at least this many times the look's CPU time.
	REST_FACTOR = 20
};

static const uint64_t shortest_rest_ns = 10 * NS_PER_MS, usual_rest_ns = 40 * NS_PER_MS;
// A program has this long to start its runtime.
static const uint64_t patience_ns = 2 * NS_PER_SECOND;

struct watched {
	struct go_process process;
	struct stays stays;
	uint64_t found_ns;
	bool is_done; // listed, or given up
};

struct source {
	const pc_host *host;
	pc_sink *sink;
	bool lists;
	struct thread thread;
	struct mutex mutex;
	struct condition wakeup;
	struct map new_pids; // under the mutex
	bool is_stopping;    // the same
	uint64_t last_poll_ns;
	// The recording went on beyond this. Samples bear no later time, or a whole second's could be dropped.
	_Atomic uint64_t recorded_ns;
	// The rest is the thread's.
	VEC(struct watched) watched;
	struct goroutine_reader reader;
	uint64_t random;
};

static void list_goroutines(struct source *source, struct go_process *process, uint64_t time_ns)
{
	for (size_t i = 0; i < source->reader.all.count; i++) {
		const struct goroutine *goroutine = &source->reader.all.items[i];
		pc_value one = {"goroutines", "count", 1};
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, time_ns), .pid = process->pid,
		                          .tid = process->pid, .values = &one, .value_count = 1};
		pc_frame elsewhere = pc_named_frame(source->sink, "[on a thread]", PC_CATEGORY_OTHER);
		bool has_stack = goroutine_unwind(&source->reader, process, i, source->sink, &sample);
		const char *state = goroutine_state(goroutine, process);
		if (!state || goroutine_is_runtimes(goroutine, process))
			continue;
		pc_label labels[] = {{"goroutine", .number = (int64_t)goroutine->id},
		                     {PC_LABEL_STATE, has_stack ? state : "running"}};
		sample.labels = labels;
		sample.label_count = COUNT_OF(labels);
		sample.frames = has_stack ? sample.frames : &elsewhere;
		sample.frame_count = has_stack ? sample.frame_count : 1;
		source->sink->emit(source->sink, &sample.header);
	}
}

static void give_up(struct source *source, struct watched *watched, const char *reason)
{
	uint32_t pid = watched->process.pid;
	SCOPED(buffer) name = {0};
	watched->is_done = true;
	if (!proc_thread_name(pid, pid, &name) || !go_process_is_alive(&watched->process))
		return;
	AUTO_FREE char *text = text_format("the goroutines of %s are missing: %s", buffer_text(&name), reason);
	source->sink->emit(source->sink,
	                   &(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), text}.header);
}

static void flush(struct source *source, struct watched *watched)
{
	uint64_t time_ns = MAX(MIN(watched->stays.last_look_ns, source->recorded_ns), watched->found_ns);
	stays_flush(&watched->stays, watched->process.pid, source->sink, time_ns);
}

static void look_at(struct source *source, struct watched *watched, uint64_t time_ns, bool is_last)
{
	struct go_process *process = &watched->process;
	pc_error error;
	if (!process->layout.all_gs && !go_process_prepare(process, source->sink, time_ns, &error)) {
		if (is_last || time_ns - watched->found_ns > patience_ns)
			give_up(source, watched, error.message);
	} else if (!goroutines_read(&source->reader, process)) {
		give_up(source, watched, "they can no longer be read; run profcore as root");
	} else if (source->lists) {
		list_goroutines(source, process, source->recorded_ns);
		watched->is_done = true;
	} else {
		stays_look(&watched->stays, &source->reader, process, source->sink, time_ns);
		if (time_ns - watched->stays.last_flush_ns >= NS_PER_SECOND)
			flush(source, watched);
	}
}

static void forget(struct source *source, struct watched *watched)
{
	uint64_t pid = watched->process.pid;
	flush(source, watched);
	source->sink->emit(
		source->sink,
		&(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0), PC_CHANGE_END, pid}.header);
	stays_deinit(&watched->stays);
	go_process_deinit(&watched->process);
	*watched = *vec_last(&source->watched);
	source->watched.count--;
}

static void look_at_all(struct source *source, struct map *new_pids, bool is_last)
{
	uint64_t time_ns = clock_now_ns();
	for (size_t i = source->watched.count; i--;) {
		struct watched *watched = &source->watched.items[i];
		if (go_process_is_alive(&watched->process))
			map_remove(new_pids, watched->process.pid);
		else
			forget(source, watched);
	}
	map_each (slot, new_pids) {
		struct watched watched = {.found_ns = time_ns};
		if (go_process_init(&watched.process, (uint32_t)slot->key))
			vec_push(&source->watched, watched);
	}
	vec_each (watched, &source->watched)
		if (!watched->is_done && (source->recorded_ns || !source->lists))
			look_at(source, watched, time_ns, is_last);
	// No further, so that a process's end is not told before its last samples.
	source->sink->advance(source->sink, MIN(time_ns, source->recorded_ns));
}

static uint64_t own_cpu_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

// Uneven, so that looks do not fall in step with the program's timers.
static uint64_t choose_rest_ns(struct source *source, uint64_t cost_ns)
{
	source->random = hash_mix(source->random, cost_ns);
	uint64_t mean_ns = source->lists ? shortest_rest_ns : MAX(usual_rest_ns, cost_ns * REST_FACTOR);
	return mean_ns / 2 + source->random % mean_ns;
}

static void watch(void *context)
{
	struct source *source = context;
	uint64_t rest_ns = shortest_rest_ns, last_cost_ns = 0;
	for (bool is_last = false; !is_last;) {
		mutex_lock(&source->mutex);
		if (!source->is_stopping)
			condition_wait_for(&source->wakeup, &source->mutex, rest_ns);
		SCOPED(map) new_pids = source->new_pids;
		source->new_pids = (struct map){0};
		is_last = source->is_stopping;
		mutex_unlock(&source->mutex);
		uint64_t before_ns = own_cpu_ns();
		look_at_all(source, &new_pids, is_last);
		// The first look at a process costs far more than those that follow.
		uint64_t cost_ns = own_cpu_ns() - before_ns;
		rest_ns = choose_rest_ns(source, MIN(cost_ns, last_cost_ns));
		last_cost_ns = cost_ns;
	}
	while (source->watched.count)
		forget(source, vec_last(&source->watched));
}

static bool is_wanted(void *self, const pc_recording *recording)
{
	const pc_host *host = ((struct source *)self)->host;
	return recording->off_cpu && recording->target != PC_TARGET_FILE &&
	       host->option_number(host, "goroutines");
}

static uint32_t start(void *self, const pc_recording *recording, pc_error *error)
{
	struct source *source = self;
	if (!is_wanted(source, recording))
		return PC_START_DECLINED;
	source->sink = recording->sink;
	source->lists = source->host->option_number(source->host, "list");
	return thread_start(&source->thread, "goroutines", watch, source, error) ? PC_START_READY
	                                                                         : PC_START_FAILED;
}

static void after_poll(void *self)
{
	struct source *source = self;
	uint64_t now_ns = clock_now_ns();
	source->recorded_ns = source->last_poll_ns ? source->last_poll_ns : now_ns;
	source->last_poll_ns = now_ns;
}

static void stop(void *self)
{
	struct source *source = self;
	mutex_lock(&source->mutex);
	source->is_stopping = true;
	condition_wake_all(&source->wakeup);
	mutex_unlock(&source->mutex);
	thread_join(&source->thread);
}

// A fork has a copy of its parent's goroutines, but never runs them.
static void observe(void *self, const pc_event *event)
{
	struct source *source = self;
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type != PC_EVENT_PROCESS || process->change == PC_CHANGE_FORK)
		return;
	LOCKED(&source->mutex);
	if (process->change == PC_CHANGE_END)
		map_remove(&source->new_pids, process->pid);
	else
		map_insert(&source->new_pids, process->pid);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct source *source = *self = NEW(struct source);
	source->host = host;
	mutex_init(&source->mutex);
	condition_init(&source->wakeup);
	return true;
}

static void destroy(void *self)
{
	struct source *source = self;
	goroutine_reader_deinit(&source->reader);
	vec_deinit(&source->watched);
	map_deinit(&source->new_pids);
	condition_deinit(&source->wakeup);
	mutex_deinit(&source->mutex);
	free(source);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "goroutines",
	     .help = "With --off-cpu, also record where Go's goroutines wait",
	     .type = PC_OPTION_BOOL,
	     .default_value = "yes",
	     .flag = "--goroutines"},
		{.name = "list",
	     .help = "Record each goroutine once, with its id, as --dump does",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no"},
	};
	static const pc_source source = {sizeof source, .start = start, .poll = after_poll, .stop = stop};
	static const pc_companion companion = {sizeof companion, .start = is_wanted, .observe = observe};
	static const pc_interface interfaces[] = {{PC_SOURCE, &source}, {PC_COMPANION, &companion}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "source-goroutines",
		.summary = "Reads the stacks of Go's parked goroutines, for --off-cpu and --dump",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
