// The tracks of the timeline: threads and CPUs, with their samples.
#include "base/text.h"
#include "gecko.h"

#define MAX_CPUS 8192

// A row of a samples table.
struct point {
	uint64_t time_ns;
	int64_t weight, cpu_ns;
	uint32_t stack;
	uint32_t sample;
	enum point_kind {
		POINT_RUNNING,
		POINT_WAIT_START,
		POINT_WAIT_END
	} kind;
};

struct track {
	struct rows samples, markers;
};

struct timeline {
	struct gecko *gecko;
	VEC(struct track) tracks; // the threads, then the CPUs
	VEC(struct point) points;
	const char **pids;      // by process
	uint32_t *main_threads; // by process: the thread's row plus one
	struct map tid_uses;
	struct arena arena;
};

static void timeline_deinit(struct timeline *timeline)
{
	vec_each (track, &timeline->tracks) {
		vec_deinit(&track->samples);
		vec_deinit(&track->markers);
	}
	vec_deinit(&timeline->tracks);
	vec_deinit(&timeline->points);
	map_deinit(&timeline->tid_uses);
	arena_deinit(&timeline->arena);
}

static bool is_wait(const struct gecko *gecko, uint32_t sample)
{
	return amount_of(gecko->weighting.off_cpu, sample) != 0;
}

static bool is_running(const struct gecko *gecko, uint32_t sample)
{
	for (uint32_t i = 0; i < gecko->profile->value_count; i++) {
		const pc_value_column *column = &gecko->profile->values[i];
		if (column != gecko->weighting.off_cpu && column->amounts[sample])
			return true;
	}
	return false;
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

static void add_point(struct timeline *timeline, struct point point)
{
	// Microseconds are finer than any sampler, and keep the file small.
	point.time_ns = timeline->gecko->has_timeline ? MIN(point.time_ns, INT64_MAX) / NS_PER_US * NS_PER_US : 0;
	if (timeline->points.count)
		point.time_ns = MAX(point.time_ns, vec_last(&timeline->points)->time_ns);
	vec_push(&timeline->points, point);
}

static void add_running(struct timeline *timeline, uint32_t sample, uint32_t stack)
{
	const struct gecko *gecko = timeline->gecko;
	add_point(timeline,
	          (struct point){gecko->profile->samples[sample].time_ns,
	                         weight_of_sample(&gecko->weighting, sample),
	                         amount_of(gecko->weighting.cpu, sample), stack, sample, POINT_RUNNING});
}

// One period's weight at the start and the rest at the end, so that the timeline shows the span.
static void add_wait(struct timeline *timeline, uint32_t sample)
{
	struct gecko *gecko = timeline->gecko;
	const struct weighting *weighting = &gecko->weighting;
	int64_t duration_ns = weighting->off_cpu->amounts[sample];
	struct point end = {gecko->profile->samples[sample].time_ns,
	                    weight_of_wait(weighting, duration_ns),
	                    0,
	                    stack_of_wait(gecko, sample),
	                    sample,
	                    POINT_WAIT_END};
	if (gecko->has_timeline && duration_ns > 0 && (uint64_t)duration_ns > weighting->interval_ns) {
		struct point start = end;
		start.kind = POINT_WAIT_START;
		start.time_ns -= MIN(end.time_ns, (uint64_t)duration_ns);
		start.weight = weight_of_wait(weighting, (int64_t)weighting->interval_ns);
		end.weight -= start.weight;
		add_point(timeline, start);
	}
	add_point(timeline, end);
}

static int64_t point_amount(const struct gecko *gecko, const struct point *point,
                            const pc_value_column *column)
{
	enum point_kind carrier = column == gecko->weighting.off_cpu ? POINT_WAIT_END : POINT_RUNNING;
	return point->kind == carrier ? column->amounts[point->sample] : 0;
}

static const char *weight_type_name(const struct weighting *weighting)
{
	if (weighting->type == WEIGHT_OTHER && text_equal(weighting->shown->unit, "bytes"))
		return "bytes";
	return weighting->type == WEIGHT_TIME ? "tracing-ms" : "samples";
}

static void write_samples(struct timeline *timeline)
{
	struct gecko *gecko = timeline->gecko;
	struct json_writer *json = &gecko->json;
	const struct point *points = timeline->points.items;
	size_t count = timeline->points.count;
	unsigned decimals = weight_decimals(&gecko->weighting);
	bool all_ones = decimals == 0;
	vec_each (point, &timeline->points)
		all_ones &= point->weight == 1;

	json_begin_object(json_key(json, "samples"));
	WRITE_COLUMN(json, "stack", count, json_integer(json, points[row].stack));
	WRITE_COLUMN(
		json, "timeDeltas", count,
		json_fixed(json, (int64_t)(points[row].time_ns - (row ? points[row - 1].time_ns : 0)), MS_DECIMALS));
	if (gecko->has_timeline && gecko->weighting.cpu)
		WRITE_COLUMN(json, "threadCPUDelta", count, json_fixed(json, points[row].cpu_ns, US_DECIMALS));
	if (all_ones)
		json_null(json_key(json, "weight"));
	else
		WRITE_COLUMN(json, "weight", count, json_fixed(json, points[row].weight, decimals));
	json_text(json_key(json, "weightType"), weight_type_name(&gecko->weighting));
	for (uint32_t i = 0; i < gecko->profile->value_count; i++) {
		const pc_value_column *column = &gecko->profile->values[i];
		AUTO_FREE char *key = text_format("profcoreValue%" PRIu32, i);
		if (needs_own_column(gecko, column))
			WRITE_COLUMN(json, key, count, json_integer(json, point_amount(gecko, &points[row], column)));
	}
	end_table(json, count);
}

// The viewer tells processes and threads apart by their ids, so a reused one gets a suffix: "412.1".
static const char *distinct_id(struct map *uses, uint64_t id, struct arena *arena)
{
	uint64_t earlier = map_insert(uses, id)->number++;
	return earlier ? arena_format(arena, "%" PRIu64 ".%" PRIu64, id, earlier)
	               : arena_format(arena, "%" PRIu64, id);
}

// Writes the points that have been added, and forgets them.
static void write_track(struct timeline *timeline, const pc_process_row *process, const char *pid,
                        const pc_thread_row *thread, const char *tid, const struct rows *markers)
{
	struct json_writer *json = &timeline->gecko->json;
	bool has_timeline = timeline->gecko->has_timeline;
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
	write_samples(timeline);
	write_markers(timeline->gecko, markers);
	json_end_object(json);
	timeline->points.count = 0;
}

static void write_thread(struct timeline *timeline, uint32_t index)
{
	struct gecko *gecko = timeline->gecko;
	const struct track *track = &timeline->tracks.items[index];
	vec_each (sample, &track->samples) {
		if (is_wait(gecko, *sample))
			add_wait(timeline, *sample);
		if (is_running(gecko, *sample))
			add_running(timeline, *sample, stack_of_sample(gecko, *sample));
	}
	const pc_thread_row *thread = &gecko->profile->threads[index];
	write_track(timeline, &gecko->profile->processes[thread->process], timeline->pids[thread->process],
	            thread, distinct_id(&timeline->tid_uses, thread->tid, &timeline->arena), &track->markers);
}

// A track that stands for no thread of the system.
static void write_made_up_track(struct timeline *timeline, const char *pid, const char *name, bool is_main)
{
	pc_process_row process = {.name = pid, .end_ns = PC_NO_TIME};
	pc_thread_row thread = {.name = name, .end_ns = PC_NO_TIME, .is_main = is_main};
	write_track(timeline, &process, pid, &thread, name, &(struct rows){0});
}

static int compare_points(const void *a, const void *b)
{
	const struct point *first = a, *second = b;
	return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
	                                         : COMPARE(first->sample, second->sample);
}

static void write_cpu(struct timeline *timeline, const struct track *track, size_t cpu)
{
	struct gecko *gecko = timeline->gecko;
	// Only each thread's samples are in time order.
	AUTO_FREE struct point *order = NEW_ARRAY(struct point, track->samples.count);
	for (size_t i = 0; i < track->samples.count; i++) {
		uint32_t sample = track->samples.items[i];
		order[i] = (struct point){.time_ns = gecko->profile->samples[sample].time_ns, .sample = sample};
	}
	qsort(order, track->samples.count, sizeof *order, compare_points);
	for (size_t i = 0; i < track->samples.count; i++)
		add_running(timeline, order[i].sample, stack_on_cpu_track(gecko, order[i].sample));
	write_made_up_track(timeline, "CPUs", arena_format(&timeline->arena, "CPU %zu", cpu), false);
}

static void group_by_track(struct timeline *timeline)
{
	const struct gecko *gecko = timeline->gecko;
	const pc_profile *profile = gecko->profile;
	vec_resize(&timeline->tracks, profile->thread_count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		vec_push(&timeline->tracks.items[profile->samples[i].thread].samples, i);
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
	group_by_track(&timeline);
	describe_processes(&timeline);

	json_begin_array(json_key(json, "threads"));
	for (uint32_t i = 0; i < profile->thread_count; i++)
		write_thread(&timeline, i);
	for (size_t i = profile->thread_count; i < timeline.tracks.count; i++)
		if (timeline.tracks.items[i].samples.count)
			write_cpu(&timeline, &timeline.tracks.items[i], i - profile->thread_count);
	// The viewer refuses a file without a thread.
	if (!profile->thread_count)
		write_made_up_track(&timeline, "0", "No samples", true);
	json_end_array(json);

	json_begin_array(json_key(json, "counters"));
	for (uint32_t i = 0; i < profile->counter_count; i++) {
		uint32_t process = profile->counters[i].process;
		if (profile->counters[i].point_count && timeline.main_threads[process])
			write_counter(json, &profile->counters[i], timeline.pids[process],
			              timeline.main_threads[process] - 1);
	}
	json_end_array(json);
}
