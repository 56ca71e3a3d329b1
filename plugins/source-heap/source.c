// Preloads the library, and reads its channel on a thread of its own.
#include "source.h"

#include "absentees.h"
#include "channel/program.h"
#include "ledger.h"

#define PAGE_FAULTS "-e page-faults shows where resident memory grows"

enum {
	// Below this, the user has asked for precision before speed, and the program waits for a busy profcore.
	PRECISE_INTERVAL = 64 << 10
};

static const uint64_t shortest_nap_ns = 2 * NS_PER_MS, longest_nap_ns = 16 * NS_PER_MS;
// A program has this long to load the library.
static const uint64_t patience_ns = 5 * NS_PER_SECOND;

struct heap {
	const pc_host *host;
	struct ledger ledger;
	struct absentees absentees;
	struct thread reader;
	_Atomic bool is_stopping;
};

static bool check_target(const pc_recording *recording, pc_error *error)
{
	if (recording->target != PC_TARGET_LAUNCH)
		return fail(error,
		            "--heap has to load a library as the program starts, so it cannot attach. Start the "
		            "program with `profcore --heap COMMAND`; for one that is running, " PAGE_FAULTS);
	struct program_traits traits = program_examine(recording->program, true);
	const char *obstacle = program_obstacle(&traits);
	if (traits.is_go)
		return fail(error,
		            "%s is a Go program, which does not allocate with malloc. Take a heap profile with Go's "
		            "runtime/pprof, and open it with `profcore load`",
		            traits.name);
	if (obstacle)
		return fail(error, "%s is %s, so --heap cannot load its library into it. %s; or " PAGE_FAULTS,
		            traits.name, obstacle,
		            traits.is_foreign  ? "Use a 64-bit build for this CPU"
		            : traits.is_static ? "Link it dynamically"
		                               : "Run a plain copy of it");
	if (traits.defines_malloc)
		return fail(
			error,
			"%s has an allocator linked into it, whose calls --heap cannot see. Link that as a shared "
			"library, or open its own heap profile with `profcore load`; or " PAGE_FAULTS,
			traits.name);
	return true;
}

static void note_absentees(struct heap *heap, uint64_t before_ns)
{
	SCOPED(buffer) names = {0};
	absentees_collect(&heap->absentees, before_ns, &names);
	if (names.size)
		ledger_note(
			&heap->ledger,
			"the heap profile lacks %s: a program does not load the library if it is static or setuid, "
			"or starts as another user, in a sandbox or with a cleared environment",
			buffer_text(&names));
}

static void read_channel(void *context)
{
	struct heap *heap = context;
	uint64_t nap_ns = shortest_nap_ns, checked_ns = clock_now_ns();
	while (!heap->is_stopping) {
		bool is_busy = ledger_read(&heap->ledger);
		if (heap->ledger.receiver.time_ns - checked_ns > patience_ns) {
			note_absentees(heap, checked_ns);
			checked_ns = heap->ledger.receiver.time_ns;
		}
		nap_ns = is_busy ? shortest_nap_ns : MIN(2 * nap_ns, longest_nap_ns);
		if (heap->ledger.receiver.channel.memory->block_pool.in_use < CHANNEL_BLOCKS / 16 || !is_busy)
			clock_sleep(nap_ns);
	}
}

static void beat(void *self)
{
	struct heap *heap = self;
	heap->ledger.receiver.channel.memory->heartbeat_ns = clock_now_ns();
}

static bool set_up(struct heap *heap, const pc_recording *recording, pc_error *error)
{
	struct ledger *ledger = &heap->ledger;
	struct channel *channel = &ledger->receiver.channel;
	if (!check_target(recording, error) || !channel_init(channel, error) ||
	    !channel_preload(channel, recording, "heap", "PROFCORE_HEAP", error))
		return false;
	channel->memory->interval = ledger->interval =
		(uint64_t)heap->host->option_number(heap->host, "interval");
	channel->memory->stack_limit = (uint64_t)heap->host->option_number(heap->host, "stack_limit");
	channel->memory->waits_for_room = ledger->interval < PRECISE_INTERVAL;
	beat(heap);
	// The timeline shows who held the peak, but has a row for each sample.
	if (ledger->interval >= PRECISE_INTERVAL)
		recording->sink->emit(
			recording->sink,
			&(pc_run_event){PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), PC_RUN_KEEP_TIMELINE}.header);
	ledger->greet = absentees_see_hello;
	ledger->greet_context = &heap->absentees;
	ledger_init(ledger, heap->host, recording->sink);
	ledger_examine_program(ledger, recording->program, text_file_name(recording->program));
	return thread_start(&heap->reader, "heap", read_channel, heap, error);
}

static uint32_t start(void *self, const pc_recording *recording, pc_error *error)
{
	struct heap *heap = self;
	if (!heap_is_wanted(heap->host))
		return PC_START_DECLINED;
	if (set_up(heap, recording, error))
		return PC_START_READY;
	ledger_deinit(&heap->ledger);
	return PC_START_FAILED;
}

static void stop(void *self)
{
	struct heap *heap = self;
	heap->ledger.receiver.channel.memory->is_closed = true;
	heap->is_stopping = true;
	thread_join(&heap->reader);
	ledger_read(&heap->ledger);
	note_absentees(heap, UINT64_MAX);
	ledger_deinit(&heap->ledger);
}

static bool start_observing(void *self, const pc_recording *recording)
{
	return recording->target == PC_TARGET_LAUNCH && heap_is_wanted(((struct heap *)self)->host);
}

static void observe(void *self, const pc_event *event)
{
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type == PC_EVENT_PROCESS && process->change == PC_CHANGE_EXEC && process->name)
		absentees_see_exec(&((struct heap *)self)->absentees, process->pid, event->time_ns, process->name);
}

static const pc_source source = {sizeof source, .start = start, .poll = beat, .stop = stop};
static const pc_companion companion = {sizeof companion, .start = start_observing, .observe = observe};
const pc_interface heap_interfaces[] = {{PC_SOURCE, &source}, {PC_COMPANION, &companion}, {0}};

bool heap_create(const pc_host *host, void **self, pc_error *error)
{
	struct heap *heap = *self = NEW(struct heap);
	heap->host = host;
	absentees_init(&heap->absentees);
	return true;
}

void heap_destroy(void *self)
{
	struct heap *heap = self;
	absentees_deinit(&heap->absentees);
	free(heap);
}
