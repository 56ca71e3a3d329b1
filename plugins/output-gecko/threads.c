// The tracks of the timeline: threads and CPUs.
#include "base/text.h"
#include "gecko.h"

#define MAX_CPUS 8192

struct track {
	struct rows samples, blocks, markers;
};

struct timeline {
	struct gecko *gecko;
	VEC(struct track) tracks; // the threads, then the CPUs
	const char **pids;        // by process
	uint32_t *main_threads;   // by process: the thread's row plus one
	struct map tid_uses;
	struct arena arena;
};

static void timeline_deinit(struct timeline *timeline)
{
	vec_each (track, &timeline->tracks) {
		vec_deinit(&track->samples);
		vec_deinit(&track->blocks);
		vec_deinit(&track->markers);
	}
	vec_deinit(&timeline->tracks);
	map_deinit(&timeline->tid_uses);
	arena_deinit(&timeline->arena);
}

static bool is_on_cpu_track(const struct gecko *gecko, uint32_t sample)
{
	return gecko->has_cpu_tracks && gecko->profile->samples[sample].cpu < MAX_CPUS &&
	       is_running(gecko, sample);
}

bool threads_fit(struct gecko *gecko)
{
	size_t rows = 0;
	for (uint32_t i = 0; i < gecko->profile->sample_count; i++) {
		if (is_running(gecko, i)) {
			stack_of_sample(gecko, i);
			rows++;
		}
		if (is_wait(gecko, i)) {
			stack_of_wait(gecko, i);
			rows += 2 + (size_t)wait_piece_count(gecko, i);
		}
		if (is_block(gecko->profile, &gecko->weighting, i)) {
			stack_of_sample(gecko, i);
			rows += 2;
		}
		if (is_on_cpu_track(gecko, i)) {
			stack_on_cpu_track(gecko, i);
			rows++;
		}
		if (rows > gecko->max_rows || gecko->stacks.count > gecko->max_rows)
			return false;
	}
	return true;
}

// The viewer tells processes and threads apart by their ids, so a reused one gets a suffix: "412.1".
static const char *distinct_id(struct map *uses, uint64_t id, struct arena *arena)
{
	uint64_t earlier = map_insert(uses, id)->number++;
	return earlier ? arena_format(arena, "%" PRIu64 ".%" PRIu64, id, earlier)
	               : arena_format(arena, "%" PRIu64, id);
}

// Leaves the object open for the track's tables.
static void begin_track(struct gecko *gecko, const pc_process_row *process, const char *pid,
                        const pc_thread_row *thread, const char *tid)
{
	struct json_writer *json = &gecko->json;
	bool has_timeline = gecko->has_timeline;
	uint64_t number;
	json_begin_object(json);
	json_text(json_key(json, "name"), thread->name);
	json_text(json_key(json, "processName"), process->name);
	json_text(json_key(json, "pid"), pid);
	if (text_to_number(tid, 10, &number) && number <= UINT32_MAX)
		json_raw(json_key(json, "tid"), tid);
	else
		json_text(json_key(json, "tid"), tid);
	json_bool(json_key(json, "isMainThread"), thread->is_main);
	json_raw(json, "\"processType\":\"default\",\"pausedRanges\":[]");
	write_time(json_key(json, "processStartupTime"), has_timeline ? process->start_ns : 0);
	write_time(json_key(json, "processShutdownTime"), has_timeline ? process->end_ns : PC_NO_TIME);
	write_time(json_key(json, "registerTime"), has_timeline ? thread->start_ns : 0);
	write_time(json_key(json, "unregisterTime"), has_timeline ? thread->end_ns : PC_NO_TIME);
}

static void write_thread(struct timeline *timeline, uint32_t index)
{
	struct gecko *gecko = timeline->gecko;
	const struct track *track = &timeline->tracks.items[index];
	const pc_thread_row *thread = &gecko->profile->threads[index];
	begin_track(gecko, &gecko->profile->processes[thread->process], timeline->pids[thread->process], thread,
	            distinct_id(&timeline->tid_uses, thread->tid, &timeline->arena));
	// On every thread, since the viewer leaves hidden ones out when it saves.
	uint32_t labels = gecko->label_sets.of_processes[thread->process];
	if (labels != PC_NO_ROW)
		json_integer(json_key(&gecko->json, "profcoreProcessLabels"), labels);
	write_thread_samples(gecko, &track->samples);
	write_allocations(gecko, &track->blocks);
	write_markers(gecko, &track->markers);
	json_end_object(&gecko->json);
}

// A track that stands for no thread of the system.
static void write_made_up_track(struct gecko *gecko, const char *pid, const char *name, bool is_main,
                                const struct rows *samples)
{
	pc_process_row process = {.name = pid, .end_ns = PC_NO_TIME};
	pc_thread_row thread = {.name = name, .end_ns = PC_NO_TIME, .is_main = is_main};
	begin_track(gecko, &process, pid, &thread, name);
	write_cpu_samples(gecko, samples);
	write_markers(gecko, &(struct rows){0});
	json_end_object(&gecko->json);
}

static void group_by_track(struct timeline *timeline)
{
	const struct gecko *gecko = timeline->gecko;
	const pc_profile *profile = gecko->profile;
	vec_resize(&timeline->tracks, profile->thread_count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t thread = profile->samples[i].thread;
		uint32_t main_thread = timeline->main_threads[profile->threads[thread].process];
		vec_push(&timeline->tracks.items[thread].samples, i);
		if (is_block(profile, &gecko->weighting, i))
			vec_push(&timeline->tracks.items[main_thread ? main_thread - 1 : thread].blocks, i);
		if (!is_on_cpu_track(gecko, i))
			continue;
		size_t track = (size_t)profile->thread_count + profile->samples[i].cpu;
		if (track >= timeline->tracks.count)
			vec_resize(&timeline->tracks, track + 1);
		vec_push(&timeline->tracks.items[track].samples, i);
	}
	for (size_t i = 0; i < profile->marker_count; i += gecko->marker_stride)
		vec_push(&timeline->tracks.items[profile->markers[i].thread].markers, (uint32_t)i);
}

static void describe_processes(struct timeline *timeline)
{
	const pc_profile *profile = timeline->gecko->profile;
	SCOPED(map) uses = {0};
	timeline->pids = arena_alloc(&timeline->arena, profile->process_count, sizeof(const char *));
	timeline->main_threads = arena_alloc(&timeline->arena, profile->process_count, sizeof(uint32_t));
	for (uint32_t i = 0; i < profile->process_count; i++)
		timeline->pids[i] = distinct_id(&uses, profile->processes[i].pid, &timeline->arena);
	for (uint32_t i = 0; i < profile->thread_count; i++)
		if (profile->threads[i].is_main)
			timeline->main_threads[profile->threads[i].process] = i + 1;
}

void write_threads(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	SCOPED(timeline) timeline = {.gecko = gecko};
	describe_processes(&timeline);
	group_by_track(&timeline);

	json_begin_array(json_key(json, "threads"));
	for (uint32_t i = 0; i < profile->thread_count; i++)
		write_thread(&timeline, i);
	for (size_t i = profile->thread_count; i < timeline.tracks.count; i++)
		if (timeline.tracks.items[i].samples.count)
			write_made_up_track(gecko, "CPUs",
			                    arena_format(&timeline.arena, "CPU %zu", i - profile->thread_count), false,
			                    &timeline.tracks.items[i].samples);
	// The viewer refuses a file without a thread.
	if (!profile->thread_count)
		write_made_up_track(gecko, "0", "No samples", true, &(struct rows){0});
	json_end_array(json);

	json_begin_array(json_key(json, "counters"));
	for (uint32_t i = 0; i < profile->counter_count; i++) {
		uint32_t process = profile->counters[i].process;
		if (profile->counters[i].point_count && timeline.main_threads[process])
			write_counter(gecko, &profile->counters[i], timeline.pids[process],
			              timeline.main_threads[process] - 1);
	}
	json_end_array(json);
}
