// A track's table of samples.
//
// The viewer counts a row's weight wholly at its time, so a wait is cut into pieces. It draws a track as high
// as the CPU use, which would make waits invisible. Without CPU use it draws at full height and bridges every
// gap, so that is how a track with waits is written, with transparent rows in its gaps.
#include "base/text.h"
#include "gecko.h"

#define MAX_WAIT_PIECES 200000
#define SHORTEST_GAP 4 // intervals

struct point {
	uint64_t time_ns;
	int64_t weight, cpu_ns;
	uint32_t stack;
	uint32_t sample;
	enum point_kind {
		POINT_RUNNING,  // carries all of the sample's values but the time off the CPU
		POINT_WAIT_END, // carries that time, and the rest too where the sample only waits
		POINT_SHOWN     // carries none
	} kind;
};

struct table {
	struct gecko *gecko;
	VEC(struct point) points;
	struct rounding rounding;
	bool shows_waits;
	bool has_inexact_weights, has_inexact_cpu;
};

static void table_deinit(struct table *table)
{
	vec_deinit(&table->points);
	map_deinit(&table->rounding.remainders);
}

bool is_wait(const struct gecko *gecko, uint32_t sample)
{
	return amount_of(gecko->weighting.off_cpu, sample) != 0;
}

// Then its other values, such as a lock's delay, belong to the wait.
static bool only_waits(const struct gecko *gecko, uint32_t sample)
{
	return is_wait(gecko, sample) && !amount_of(gecko->weighting.counts, sample) &&
	       !amount_of(gecko->weighting.cpu, sample);
}

bool is_running(const struct gecko *gecko, uint32_t sample)
{
	if (only_waits(gecko, sample))
		return false;
	if (is_block(gecko->profile, &gecko->weighting, sample))
		return amount_of(gecko->weighting.shown, sample) != 0;
	for (uint32_t i = 0; i < gecko->profile->value_count; i++) {
		const pc_value_column *column = &gecko->profile->values[i];
		if (column != gecko->weighting.off_cpu && column->amounts[sample])
			return true;
	}
	return false;
}

// How much of the time axis before the sample an amount of time takes up.
static uint64_t span_ns(const struct gecko *gecko, const pc_value_column *column, uint32_t sample)
{
	uint64_t end_ns = gecko->has_timeline ? MIN(gecko->profile->samples[sample].time_ns, INT64_MAX) : 0;
	return MIN((uint64_t)MAX(amount_of(column, sample), 0), end_ns);
}

uint64_t choose_wait_piece_ns(const struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	double total_ns = 0;
	for (uint32_t i = 0; weighting->off_cpu && i < gecko->profile->sample_count; i++)
		total_ns += (double)span_ns(gecko, weighting->off_cpu, i);
	double piece_ns = total_ns / (double)MIN(MAX_WAIT_PIECES, gecko->max_rows / 4);
	return ((uint64_t)MIN(piece_ns, 4e18) / weighting->interval_ns + 1) * weighting->interval_ns;
}

// The time that the call tree counts for a wait.
static int64_t weighed_wait_ns(const struct gecko *gecko, uint32_t sample)
{
	const struct weighting *weighting = &gecko->weighting;
	if (weighting->weighs_waits)
		return weighting->off_cpu->amounts[sample];
	return weighting->type == WEIGHT_TIME && only_waits(gecko, sample) ? weighting->shown->amounts[sample]
	                                                                   : 0;
}

// Not counting the first piece, which takes what is left over.
uint64_t wait_piece_count(const struct gecko *gecko, uint32_t sample)
{
	uint64_t length_ns = span_ns(gecko, gecko->weighting.off_cpu, sample);
	length_ns = MIN(length_ns, (uint64_t)MAX(weighed_wait_ns(gecko, sample), 0));
	return length_ns ? (length_ns - 1) / gecko->wait_piece_ns : 0;
}

static void add_point(struct table *table, struct point point)
{
	// Microseconds are finer than any sampler, and keep the file small.
	point.time_ns = table->gecko->has_timeline ? MIN(point.time_ns, INT64_MAX) / NS_PER_US * NS_PER_US : 0;
	if (table->points.count)
		point.time_ns = MAX(point.time_ns, vec_last(&table->points)->time_ns);
	int64_t exact = point.weight;
	point.weight = weight_rounded(&table->gecko->weighting, &table->rounding, point.stack, exact);
	table->has_inexact_weights |= point.kind == POINT_RUNNING && point.weight != exact;
	vec_push(&table->points, point);
}

static void blank_out_until(struct table *table, uint64_t time_ns)
{
	uint64_t interval_ns = table->gecko->weighting.interval_ns;
	uint64_t last_ns = table->points.count ? vec_last(&table->points)->time_ns : time_ns;
	if (!table->shows_waits || time_ns <= last_ns || (time_ns - last_ns) / SHORTEST_GAP < interval_ns)
		return;
	uint32_t stack = stack_of_gap(table->gecko);
	add_point(table, (struct point){last_ns + interval_ns, .stack = stack, .kind = POINT_SHOWN});
	add_point(table, (struct point){time_ns - interval_ns, .stack = stack, .kind = POINT_SHOWN});
}

static void add_running(struct table *table, uint32_t sample, uint32_t stack)
{
	const struct gecko *gecko = table->gecko;
	const struct weighting *weighting = &gecko->weighting;
	uint64_t time_ns = gecko->profile->samples[sample].time_ns;
	bool is_copy = is_block(gecko->profile, weighting, sample); // of a row among the allocations
	table->has_inexact_weights |= is_copy;
	blank_out_until(table, time_ns - span_ns(gecko, weighting->cpu, sample));
	add_point(table,
	          (struct point){time_ns, weight_of_sample(weighting, sample), amount_of(weighting->cpu, sample),
	                         stack, sample, is_copy ? POINT_SHOWN : POINT_RUNNING});
}

// Each piece stands at its end.
static void add_wait(struct table *table, uint32_t sample)
{
	struct gecko *gecko = table->gecko;
	const struct weighting *weighting = &gecko->weighting;
	uint64_t end_ns = gecko->profile->samples[sample].time_ns, piece_ns = gecko->wait_piece_ns;
	uint64_t start_ns = end_ns - span_ns(gecko, weighting->off_cpu, sample);
	uint64_t count = wait_piece_count(gecko, sample), first_end_ns = end_ns - count * piece_ns;
	struct point point = {start_ns, .stack = stack_of_wait(gecko, sample), .sample = sample,
	                      .kind = POINT_SHOWN};
	blank_out_until(table, start_ns);
	if (first_end_ns - start_ns > weighting->interval_ns)
		add_point(table, point); // weighs nothing, and starts the colour
	for (uint64_t i = 0; i <= count; i++) {
		int64_t length_ns =
			i ? (int64_t)piece_ns : weighed_wait_ns(gecko, sample) - (int64_t)(count * piece_ns);
		point.time_ns = first_end_ns + i * piece_ns;
		point.weight = weight_of_wait(weighting, length_ns);
		point.kind = i == count ? POINT_WAIT_END : POINT_SHOWN;
		if (weighting->type == WEIGHT_OTHER && only_waits(gecko, sample))
			point.weight = weight_of_sample(weighting, sample);
		add_point(table, point);
	}
	table->has_inexact_weights |= !weighting->weighs_waits;
}

// The viewer draws a row's CPU time between it and the row before, and cuts off what does not fit. A row that
// is no CPU sample, such as a lock's, would so leave a hole. It takes its part of the next one's time.
static void share_cpu_time(struct table *table)
{
	const struct weighting *weighting = &table->gecko->weighting;
	for (size_t row = table->points.count; row-- > 1;) {
		struct point *point = &table->points.items[row], *before = point - 1;
		int64_t room_ns = (int64_t)(point->time_ns - before->time_ns);
		if (before->cpu_ns || amount_of(weighting->counts, before->sample) || point->cpu_ns <= room_ns)
			continue;
		before->cpu_ns = point->cpu_ns - room_ns;
		point->cpu_ns = room_ns;
		table->has_inexact_cpu = true;
	}
}

static const char *weight_type_name(const struct weighting *weighting)
{
	if (weighting->type == WEIGHT_OTHER && text_equal(weighting->shown->unit, "bytes"))
		return "bytes";
	return weighting->type == WEIGHT_TIME ? "tracing-ms" : "samples";
}

static int64_t carried_amount(const pc_value_column *column, uint32_t sample)
{
	return sample == PC_NO_ROW ? 0 : column->amounts[sample];
}

bool has_amounts(const pc_value_column *column, const uint32_t *samples, size_t count)
{
	for (size_t row = 0; row < count; row++)
		if (carried_amount(column, samples[row]))
			return true;
	return false;
}

void write_own_column(struct json_writer *json, const pc_profile *profile, uint32_t value,
                      const uint32_t *samples, size_t count)
{
	AUTO_FREE char *key = text_format("profcoreValue%" PRIu32, value);
	WRITE_COLUMN(json, key, count, json_integer(json, carried_amount(&profile->values[value], samples[row])));
}

static bool has_cpu_deltas(const struct table *table)
{
	return table->gecko->has_timeline && table->gecko->weighting.cpu && !table->shows_waits;
}

// Whether the format's own columns would give import-gecko other amounts than the samples have.
static bool needs_own_column(const struct table *table, const pc_value_column *column,
                             const uint32_t *samples)
{
	const struct weighting *weighting = &table->gecko->weighting;
	if (column == weighting->shown)
		return table->has_inexact_weights || weighting->type == WEIGHT_OTHER;
	if (column == weighting->cpu)
		return !has_cpu_deltas(table) || table->has_inexact_cpu;
	return has_amounts(column, samples, table->points.count);
}

// A wait's leaf tells its state already.
static bool needs_labels(const struct gecko *gecko, const struct point *point)
{
	const pc_profile *profile = gecko->profile;
	uint32_t set = point->kind == POINT_SHOWN ? PC_NO_ROW : profile->samples[point->sample].label_set;
	return set != PC_NO_ROW && (point->kind == POINT_RUNNING || profile->label_sets[set].label_count != 1 ||
	                            wait_category(profile, point->sample) == CATEGORY_WAITING);
}

static bool carries(const struct gecko *gecko, const struct point *point, const pc_value_column *column)
{
	if (point->kind == POINT_WAIT_END)
		return column == gecko->weighting.off_cpu || only_waits(gecko, point->sample);
	return point->kind == POINT_RUNNING && column != gecko->weighting.off_cpu;
}

static void write_own_columns(const struct table *table)
{
	struct gecko *gecko = table->gecko;
	const pc_profile *profile = gecko->profile;
	const struct point *points = table->points.items;
	size_t count = table->points.count;
	AUTO_FREE uint32_t *samples = NEW_ARRAY(uint32_t, count);
	for (uint32_t value = 0; value < profile->value_count; value++) {
		const pc_value_column *column = &profile->values[value];
		for (size_t row = 0; row < count; row++)
			samples[row] = carries(gecko, &points[row], column) ? points[row].sample : PC_NO_ROW;
		if (needs_own_column(table, column, samples))
			write_own_column(&gecko->json, profile, value, samples, count);
	}
	bool has_labels = false;
	vec_each (point, &table->points)
		has_labels |= needs_labels(gecko, point);
	if (has_labels)
		WRITE_COLUMN(
			&gecko->json, "profcoreLabels", count,
			write_sample_labels(gecko, points[row].kind == POINT_SHOWN ? PC_NO_ROW : points[row].sample));
}

static void write_table(struct table *table)
{
	struct gecko *gecko = table->gecko;
	struct json_writer *json = &gecko->json;
	const struct point *points = table->points.items;
	size_t count = table->points.count;
	unsigned decimals = weight_decimals(&gecko->weighting);
	json_begin_object(json_key(json, "samples"));
	WRITE_COLUMN(json, "stack", count, json_integer(json, points[row].stack));
	WRITE_COLUMN(json, "timeDeltas", count,
	             write_time(json, points[row].time_ns - (row ? points[row - 1].time_ns : 0)));
	if (has_cpu_deltas(table)) {
		share_cpu_time(table);
		WRITE_COLUMN(json, "threadCPUDelta", count, json_fixed(json, points[row].cpu_ns, US_DECIMALS));
	}
	// Even when all are 1. Without weights, the viewer takes the time until the next sample for running time.
	WRITE_COLUMN(json, "weight", count, json_fixed(json, points[row].weight, decimals));
	json_text(json_key(json, "weightType"), weight_type_name(&gecko->weighting));
	write_own_columns(table);
	end_table(json, count);
}

void write_thread_samples(struct gecko *gecko, const struct rows *samples)
{
	SCOPED(table) table = {gecko};
	vec_each (sample, samples)
		table.shows_waits |= gecko->has_timeline && is_wait(gecko, *sample);
	vec_each (sample, samples) {
		if (is_wait(gecko, *sample))
			add_wait(&table, *sample);
		if (is_running(gecko, *sample))
			add_running(&table, *sample, stack_of_sample(gecko, *sample));
	}
	write_table(&table);
}

static int compare_points(const void *a, const void *b)
{
	const struct point *first = a, *second = b;
	return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
	                                         : COMPARE(first->sample, second->sample);
}

void write_cpu_samples(struct gecko *gecko, const struct rows *samples)
{
	// Only each thread's samples are in time order.
	AUTO_FREE struct point *order = NEW_ARRAY(struct point, samples->count);
	for (size_t i = 0; i < samples->count; i++)
		order[i] =
			(struct point){gecko->profile->samples[samples->items[i]].time_ns, .sample = samples->items[i]};
	qsort(order, samples->count, sizeof *order, compare_points);
	SCOPED(table) table = {gecko};
	for (size_t i = 0; i < samples->count; i++)
		add_running(&table, order[i].sample, stack_on_cpu_track(gecko, order[i].sample));
	write_table(&table);
}
