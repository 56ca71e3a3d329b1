#include "stays.h"

#include "base/text.h"
#include "calltree/waits.h"

enum {
	MOST_PLACES = 1 << 15
};

struct place {
	const pc_frame *frames;
	uint32_t frame_count, flags;
	const char *state;
	int64_t total_ns, idle_ns;
};

// What is known of one goroutine.
struct stay {
	struct goroutine last;
	bool is_parked;
	bool has_run;         // since the last flush
	uint32_t place;       // at the last look
	uint32_t home;        // where it is most often
	int64_t home_lead_ns; // its time at home, less its time anywhere else
	int64_t unsettled_ns; // its time at home since the last flush, which may prove to be idling
};

static uint32_t intern_place(struct stays *stays, const pc_sample_event *sample, const char *state)
{
	size_t size = sample->frame_count * sizeof *sample->frames;
	uint64_t hash = hash_bytes((uintptr_t)state, sample->frames, size);
	struct row_search search = row_index_search(&stays->index, hash);
	for (uint32_t row; row_index_next(&stays->index, &search, &row);) {
		const struct place *place = &stays->places.items[row];
		if (place->state == state && place->frame_count == sample->frame_count &&
		    !memcmp(place->frames, sample->frames, size))
			return row;
	}
	row_index_add(&stays->index, hash, (uint32_t)stays->places.count);
	vec_push(&stays->places, (struct place){arena_copy(&stays->arena, sample->frames, size),
	                                        sample->frame_count, sample->flags, state});
	return (uint32_t)stays->places.count - 1;
}

// One in a system call has a thread, whose own samples show it.
static bool is_parked(const struct goroutine *goroutine)
{
	return goroutine->status == STATUS_WAITING || goroutine->status == STATUS_LEAKED ||
	       goroutine->status == STATUS_RUNNABLE || goroutine->status == STATUS_PREEMPTED;
}

static void locate(struct stays *stays, size_t index, struct goroutine_reader *reader,
                   struct go_process *process, pc_sink *sink)
{
	struct stay *stay = &stays->goroutines.items[index];
	const struct goroutine *now = &reader->all.items[index];
	bool is_unchanged = !memcmp(now, &stay->last, sizeof *now);
	// The count of its runs wraps around, so it is trusted only for a goroutine that seldom runs.
	if (is_unchanged && !stay->has_run)
		return;
	pc_sample_event sample = {.pid = process->pid};
	bool is_found = is_parked(now) && !goroutine_is_runtimes(now, process) &&
	                goroutine_unwind(reader, process, index, sink, &sample) && is_parked(now);
	if (now->id != stay->last.id)
		*stay = (struct stay){0};
	else
		stay->has_run = true;
	stay->last = *now;
	stay->is_parked = is_found;
	if (is_found)
		stay->place = intern_place(stays, &sample, goroutine_state(now, process));
}

static void weigh(struct stays *stays, struct stay *stay, int64_t elapsed_ns)
{
	if (stay->is_parked)
		stays->places.items[stay->place].total_ns += elapsed_ns;
	if (stay->is_parked && !stay->home_lead_ns && stay->home != stay->place) {
		stay->home = stay->place;
		stay->unsettled_ns = 0;
	}
	bool is_home = stay->is_parked && stay->place == stay->home;
	stay->unsettled_ns += is_home ? elapsed_ns : 0;
	stay->home_lead_ns = MAX(stay->home_lead_ns + (is_home ? elapsed_ns : -elapsed_ns), 0);
}

void stays_look(struct stays *stays, struct goroutine_reader *reader, struct go_process *process,
                pc_sink *sink, uint64_t time_ns)
{
	if (!stays->first_look_ns)
		stays->first_look_ns = stays->last_look_ns = stays->last_flush_ns = time_ns;
	vec_resize(&stays->goroutines, reader->all.count);
	for (size_t i = 0; i < reader->all.count; i++) {
		locate(stays, i, reader, process, sink);
		weigh(stays, &stays->goroutines.items[i], (int64_t)(time_ns - stays->last_look_ns));
	}
	stays->last_look_ns = time_ns;
}

// As with threads, a goroutine has idled if it has been in one wait for nearly all of the recording, and in a
// wait for I/O only if it has not run at all. A program gets half a second in which to start its goroutines.
static void settle(struct stays *stays)
{
	uint64_t watched_ns = MIN(stays->last_look_ns - stays->first_look_ns, 60 * NS_PER_SECOND);
	int64_t least_lead_ns = (int64_t)(watched_ns * 9 / 10 - MIN(watched_ns, NS_PER_SECOND) / 2);
	vec_each (stay, &stays->goroutines) {
		if (stay->unsettled_ns && stay->home_lead_ns >= least_lead_ns) {
			struct place *home = &stays->places.items[stay->home];
			home->idle_ns += stay->has_run && text_equal(home->state, "IO wait") ? 0 : stay->unsettled_ns;
		}
		stay->unsettled_ns = 0;
		stay->has_run = false;
	}
}

void stays_flush(struct stays *stays, uint64_t pid, pc_sink *sink, uint64_t time_ns)
{
	settle(stays);
	vec_each (place, &stays->places) {
		for (int is_idle = 0; is_idle < 2; is_idle++) {
			pc_value time = {GOROUTINE_WAIT, "nanoseconds",
			                 is_idle ? place->idle_ns : place->total_ns - place->idle_ns};
			pc_label labels[] = {{PC_LABEL_STATE, place->state}, {GOROUTINE_IDLE_LABEL, "yes"}};
			pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, time_ns),
			                          place->flags,
			                          .pid = pid,
			                          .tid = pid,
			                          .frames = place->frames,
			                          .frame_count = place->frame_count,
			                          .values = &time,
			                          .value_count = 1,
			                          .labels = labels,
			                          .label_count = (uint16_t)(1 + is_idle)};
			if (time.amount)
				sink->emit(sink, &sample.header);
		}
		place->total_ns = place->idle_ns = 0;
	}
	stays->last_flush_ns = stays->last_look_ns;
	if (stays->places.count > MOST_PLACES) {
		stays_deinit(stays);
		*stays = (struct stays){0};
	}
}

void stays_deinit(struct stays *stays)
{
	vec_deinit(&stays->goroutines);
	vec_deinit(&stays->places);
	row_index_deinit(&stays->index);
	arena_deinit(&stays->arena);
}
