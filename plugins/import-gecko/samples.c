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

static const struct column *own_column(const struct track *track, size_t value)
{
	const struct tables *tables = &track->tables;
	return value < tables->own_values.count && tables->own_values.items[value].count
	           ? &tables->own_values.items[value]
	           : NULL;
}

static void weigh_own(const struct replay *replay, const struct track *track, int64_t row, bool is_wait,
                      pc_sample_event *sample, pc_value *values)
{
	const struct own_facts *own = &replay->document->own;
	for (size_t i = 0; i < MIN(own->value_names.count, MAX_OWN_VALUES); i++) {
		pc_value value = {own->value_names.items[i], text_at(&own->value_units, (int64_t)i), ABSENT};
		if (own_column(track, i))
			value.amount = column_at(own_column(track, i), row);
		else if (is_wait)
			value.amount = text_equal(value.name, PC_VALUE_OFF_CPU) ? weight_as_time(replay, track, row) : 0;
		else if (own->weight_value == (int64_t)i)
			value.amount =
				weighs_time(track) ? weight_at(&track->tables, row) : whole_weight_at(&track->tables, row);
		else if (text_equal(value.name, PC_VALUE_CPU))
			value.amount = cell(&track->tables, SAMPLE_CPU_DELTA, row);
		if (value.name && value.unit && value.amount != ABSENT)
			sample_add_value(sample, values, value);
	}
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

// Whether this is the first of the two rows that output-gecko gives a wait.
static bool starts_wait(const struct replay *replay, const struct track *track, int64_t row)
{
	const struct tables *tables = &track->tables;
	return replay->document->own.has_timeline &&
	       cell(tables, SAMPLE_STACK, row + 1) == cell(tables, SAMPLE_STACK, row) &&
	       weight_as_time(replay, track, row) == replay->interval_ns;
}

bool emit_samples(struct replay *replay, const struct track *track, struct stacks *stacks, pc_error *error)
{
	const struct tables *tables = &track->tables;
	bool is_own = replay->document->own.is_present, can_sleep = has_cpu_deltas(track);
	int64_t time_ns = 0, first_period_ns = 0;
	for (int64_t row = 0; (size_t)row < tables->columns[SAMPLE_STACK].count; row++) {
		time_ns = next_time(tables, row, time_ns);
		int64_t stack = cell(tables, SAMPLE_STACK, row);
		const char *category = stacks_category(stacks, stack);
		pc_label state = {PC_LABEL_STATE, text_equal(category, "Blocked")     ? "blocked"
		                                  : text_equal(category, "Preempted") ? "preempted"
		                                                                      : NULL};
		bool is_wait = is_own && (state.text || text_equal(category, "Waiting"));
		if (is_wait && !first_period_ns && starts_wait(replay, track, row)) {
			first_period_ns = replay->interval_ns;
			continue;
		}
		pc_value values[MAX_OWN_VALUES];
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, event_time(replay, time_ns)),
		                          .pid = replay->pid,
		                          .tid = replay->tid,
		                          .values = values,
		                          .labels = &state,
		                          .label_count = is_wait && state.text};
		bool is_asleep = text_equal(category, "Idle") ||
		                 (can_sleep && row > 0 && cell(tables, SAMPLE_CPU_DELTA, row) == 0);
		if (is_own)
			weigh_own(replay, track, row, is_wait, &sample, values);
		else
			weigh_foreign(replay, track, row, is_asleep, &sample, values);
		sample.off_cpu_ns = (int64_t)((uint64_t)sample.off_cpu_ns + (uint64_t)first_period_ns);
		first_period_ns = 0;
		if (is_wait && cell(stacks->tables, STACK_FRAME, stack) >= replay->document->own.first_added_frame)
			stack = stacks_parent(stacks, stack);
		if (!stacks_fill(stacks, stack, &sample, error))
			return false;
		if (sample.count || sample.cpu_ns || sample.off_cpu_ns || sample.value_count)
			replay->sink->emit(replay->sink, &sample.header);
	}
	return true;
}
