// A thread's samples, and what they weigh in our own files and in other tools'.
#include "replay.h"
#include "roundtrip/roundtrip.h"

static int64_t weight_at(const struct tables *tables, int64_t row)
{
	int64_t weight = cell(tables, SAMPLE_WEIGHT, row);
	return weight == ABSENT ? WEIGHT_ONE : weight;
}

static int64_t scaled(int64_t weight, int64_t factor)
{
	double limit = 4e18, product = (double)weight / WEIGHT_ONE * (double)factor;
	return (int64_t)MAX(MIN(product + (product < 0 ? -0.5 : 0.5), limit), -limit);
}

static int64_t whole_weight_at(const struct tables *tables, int64_t row)
{
	int64_t large = cell(tables, SAMPLE_LARGE_WEIGHT, row);
	return large && large != ABSENT ? large : scaled(weight_at(tables, row), 1);
}

static bool weighs_time(const struct track *track)
{
	return text_equal(track->weight_type, "tracing-ms");
}

static int64_t weight_as_time(const struct replay *replay, const struct track *track, int64_t row)
{
	int64_t weight = weight_at(&track->tables, row);
	return weighs_time(track) ? weight : scaled(weight, replay->interval_ns);
}

// What a row without a column of ours weighs.
static int64_t implied_amount(const struct replay *replay, const struct track *track, int64_t row,
                              bool is_wait, size_t value)
{
	const struct own_facts *own = &replay->document->own;
	const struct tables *tables = &track->tables;
	const char *name = own->value_names.items[value];
	if (!is_implied(replay->document, value) || is_allocated_bytes(replay->document, name))
		return 0;
	if (is_wait && weighs_waits(own))
		return text_equal(name, PC_VALUE_OFF_CPU) ? weight_as_time(replay, track, row) : 0;
	if (own->weight_value == (int64_t)value)
		return weighs_time(track) ? weight_at(tables, row) : whole_weight_at(tables, row);
	if (!text_equal(name, PC_VALUE_CPU))
		return 0;
	if (tables->columns[SAMPLE_CPU_DELTA].count)
		return cell(tables, SAMPLE_CPU_DELTA, row);
	return weighs(own, PC_VALUE_SAMPLES) ? weight_as_time(replay, track, row) : 0;
}

static void weigh_own(const struct replay *replay, const struct track *track, int64_t row, bool is_wait,
                      pc_sample_event *sample, pc_value *values)
{
	const struct own_facts *own = &replay->document->own;
	for (size_t i = 0; i < own_value_count(own); i++) {
		const struct column *column = own_column(&track->own_samples, i);
		add_own_value(own, i,
		              column ? column_at(column, row) : implied_amount(replay, track, row, is_wait, i),
		              sample, values);
	}
	add_own_labels(own, column_at(&track->own_samples.labels, row), sample);
}

// samply and Firefox also sample threads that sleep.
static void weigh_foreign(const struct replay *replay, const struct track *track, int64_t row, bool is_asleep,
                          pc_sample_event *sample, pc_value *values)
{
	int64_t weight = weight_at(&track->tables, row);
	if (weighs_time(track)) {
		sample_add_value(sample, values, (pc_value){"time", "nanoseconds", weight});
	} else if (text_equal(track->weight_type, "bytes")) {
		sample_add_value(sample, values, (pc_value){"size", "bytes", whole_weight_at(&track->tables, row)});
	} else {
		sample->count = whole_weight_at(&track->tables, row);
		*(is_asleep ? &sample->off_cpu_ns : &sample->cpu_ns) = weight_as_time(replay, track, row);
	}
}

static bool has_cpu_deltas(const struct track *track)
{
	vec_each (delta, &track->tables.columns[SAMPLE_CPU_DELTA])
		if (*delta > 0)
			return true;
	return false;
}

static bool has_whole_waits(const struct own_facts *own, const struct track *track)
{
	for (size_t i = 0; i < own_value_count(own); i++)
		if (text_equal(own->value_names.items[i], PC_VALUE_OFF_CPU) && own_column(&track->own_samples, i))
			return true;
	return !own->has_timeline || !weighs_waits(own);
}

// Whether the next row is another piece of the same wait. A wait without a column of ours is their sum.
static bool wait_goes_on(const struct replay *replay, const struct track *track, int64_t row, int64_t time_ns)
{
	const struct tables *tables = &track->tables;
	return cell(tables, SAMPLE_STACK, row + 1) == cell(tables, SAMPLE_STACK, row) &&
	       next_time(tables, row + 1, time_ns) - time_ns - 2 * replay->interval_ns <=
	           weight_as_time(replay, track, row + 1);
}

bool emit_samples(struct replay *replay, const struct track *track, struct stacks *stacks, pc_error *error)
{
	const struct tables *tables = &track->tables;
	bool is_own = replay->document->own.is_present, can_sleep = has_cpu_deltas(track);
	bool joins_waits = is_own && !has_whole_waits(&replay->document->own, track);
	int64_t time_ns = 0, pieces_ns = 0;
	for (int64_t row = 0; (size_t)row < tables->columns[SAMPLE_STACK].count; row++) {
		time_ns = next_time(tables, row, time_ns);
		int64_t stack = cell(tables, SAMPLE_STACK, row);
		const char *category = stacks_category(stacks, stack);
		pc_label state = {PC_LABEL_STATE, text_equal(category, "Blocked")     ? "blocked"
		                                  : text_equal(category, "Preempted") ? "preempted"
		                                                                      : NULL};
		bool has_wait_leaf = state.text || text_equal(category, "Waiting"), is_wait = is_own && has_wait_leaf;
		if (is_wait && joins_waits && wait_goes_on(replay, track, row, time_ns)) {
			pieces_ns = add_saturating(pieces_ns, weight_as_time(replay, track, row));
			continue;
		}
		pc_value values[MAX_OWN_VALUES];
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, event_time(replay, time_ns)),
		                          .pid = replay->pid,
		                          .tid = replay->tid,
		                          .values = values,
		                          .labels = &state,
		                          .label_count = is_wait && state.text};
		bool is_asleep = has_wait_leaf || text_equal(category, "Idle") ||
		                 (can_sleep && row > 0 && cell(tables, SAMPLE_CPU_DELTA, row) == 0);
		if (is_own)
			weigh_own(replay, track, row, is_wait, &sample, values);
		else
			weigh_foreign(replay, track, row, is_asleep, &sample, values);
		sample.off_cpu_ns = add_saturating(sample.off_cpu_ns, pieces_ns);
		pieces_ns = 0;
		if (is_wait && stacks_ends_in_added_label(stacks, stack))
			stack = stacks_parent(stacks, stack);
		bool has_weight = sample.count || sample.cpu_ns || sample.off_cpu_ns || sample.value_count;
		if (has_weight && !stacks_emit(stacks, stack, sample, error))
			return false;
	}
	return true;
}
