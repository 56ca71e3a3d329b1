// A series' samples as rows, summed where the page cannot tell them apart. Time is cut into slices, and
// the page selects only whole ones, so its figures for a range are exact.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/locks.h"
#include <math.h>

enum {
	MOST_SLICES = 500,
	FEWEST_SLICES = 40,
	COMFORTABLE_ROWS = 300000,
};

enum key {
	KEY_NODE,
	KEY_STACK,
	KEY_CONTEXT,
	KEY_WAIT,
	KEY_SLICE,
	KEY_SPAN, // the amount is spread evenly over this many slices
	KEY_COUNT
};

struct row {
	uint32_t keys[KEY_COUNT];
	double amount;
};

struct rows {
	VEC(struct row) all;
	struct row_index index;
};

static void rows_deinit(struct rows *rows)
{
	vec_deinit(&rows->all);
	row_index_deinit(&rows->index);
}

static void add_row(struct rows *rows, struct row row, uint64_t slice, uint64_t span, double amount)
{
	row.keys[KEY_SLICE] = (uint32_t)slice;
	row.keys[KEY_SPAN] = (uint32_t)span;
	uint64_t hash = hash_bytes(0, row.keys, sizeof row.keys);
	struct row_search search = row_index_search(&rows->index, hash);
	for (uint32_t i; row_index_next(&rows->index, &search, &i);) {
		if (!memcmp(rows->all.items[i].keys, row.keys, sizeof row.keys)) {
			rows->all.items[i].amount += amount;
			return;
		}
	}
	row_index_add(&rows->index, hash, (uint32_t)rows->all.count);
	row.amount = amount;
	vec_push(&rows->all, row);
}

// A wait is one sample at its end, but belongs to all the time that it took.
static void add_wait(struct rows *rows, struct row row, uint64_t end_ns, uint64_t waited_ns, int64_t amount,
                     uint64_t slice_ns)
{
	uint64_t start_ns = end_ns - MIN(waited_ns, end_ns);
	uint64_t first = start_ns / slice_ns, last = (end_ns - 1) / slice_ns;
	if (first == last) {
		add_row(rows, row, first, 1, (double)amount);
		return;
	}
	double rate = (double)amount / (double)(end_ns - start_ns);
	add_row(rows, row, first, 1, rate * (double)((first + 1) * slice_ns - start_ns));
	add_row(rows, row, last, 1, rate * (double)(end_ns - last * slice_ns));
	if (last > first + 1)
		add_row(rows, row, first + 1, last - first - 1, rate * (double)((last - first - 1) * slice_ns));
}

// Stops once there are more than `limit`.
static void rows_init(struct rows *rows, const struct flame_series *series, const int64_t *amounts,
                      const struct row_keys *keys, size_t limit)
{
	*rows = (struct rows){0};
	vec_reserve(&rows->all, 1);
	const pc_profile *profile = series->mapping->profile;
	const pc_value_column *waits = measure_find(profile, PC_VALUE_OFF_CPU);
	bool is_waiting = waits && (series->measure == waits || text_equal(series->measure->name, LOCK_DELAY));
	uint64_t slice_ns = measure_is_level(profile, series->measure) ? 0 : keys->slice_ns;
	for (uint32_t i = 0; i < profile->sample_count && rows->all.count <= limit; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (!amounts[i])
			continue;
		struct row row = {{
			[KEY_NODE] = keys->positions[series->mapping->node_of_stack[sample->stack]],
			[KEY_STACK] = keys->by_stack ? sample->stack : 0,
			[KEY_CONTEXT] = keys->context_of_sample ? keys->context_of_sample[i] : 0,
			[KEY_WAIT] = keys->wait_of_sample ? keys->wait_of_sample[i] : 0,
		}};
		if (slice_ns && is_waiting && waits->amounts[i] > 0 && sample->time_ns)
			add_wait(rows, row, sample->time_ns, (uint64_t)waits->amounts[i], amounts[i], slice_ns);
		else
			add_row(rows, row, slice_ns ? sample->time_ns / slice_ns : 0, 1, (double)amounts[i]);
	}
}

uint64_t rows_end_ns(const pc_profile *profile)
{
	uint64_t end_ns = profile->duration_ns;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		end_ns = MAX(end_ns, profile->samples[i].time_ns);
	return end_ns;
}

uint64_t rows_choose_slice(const struct flame_series *series, struct row_keys keys)
{
	const pc_profile *profile = series->mapping->profile;
	uint64_t end_ns = rows_end_ns(profile);
	if (!(profile->flags & PC_PROFILE_TIMELINE) || !end_ns)
		return 0;
	// A slice of just a sample or two would show the timer's beat, and not the program's.
	uint64_t least_ns = MAX(end_ns / MOST_SLICES, MIN(profile->interval_ns * 4, end_ns / FEWEST_SLICES));
	for (uint64_t power = 1;; power *= 10) {
		static const uint64_t steps[] = {1, 2, 5};
		for (size_t i = 0; i < COUNT_OF(steps); i++) {
			keys.slice_ns = steps[i] * power;
			if (keys.slice_ns < least_ns)
				continue;
			if (profile->sample_count <= COMFORTABLE_ROWS ||
			    end_ns / keys.slice_ns <= 2 * (uint64_t)FEWEST_SLICES)
				return keys.slice_ns;
			SCOPED(rows) rows;
			rows_init(&rows, series, series->measure->amounts, &keys, COMFORTABLE_ROWS);
			if (rows.all.count <= COMFORTABLE_ROWS)
				return keys.slice_ns;
		}
	}
}

// KEY_COUNT stands for the amount.
static double cell_of(const struct row *row, enum key key)
{
	return key == KEY_COUNT ? row->amount : row->keys[key];
}

// A column of one number all the way down is written as that number.
static void write_column(struct json_writer *json, const struct rows *rows, enum key key)
{
	bool is_constant = rows->all.count;
	vec_each (row, &rows->all)
		is_constant = is_constant && cell_of(row, key) == cell_of(rows->all.items, key);
	if (!is_constant)
		json_begin_array(json);
	for (size_t i = 0; i < (is_constant ? 1 : rows->all.count); i++) {
		double cell = cell_of(&rows->all.items[i], key);
		if (fabs(cell) < 1e18)
			json_integer(json, llround(cell));
		else
			json_real(json, cell);
	}
	if (!is_constant)
		json_end_array(json);
}

void data_write_rows(struct json_writer *json, const struct flame_series *series, const int64_t *amounts,
                     const struct row_keys *keys)
{
	static const char *const names[] = {"node", "stack", "context", "wait", "slice", "span", "amount"};
	SCOPED(rows) rows;
	rows_init(&rows, series, amounts, keys, SIZE_MAX);
	json_integer(json_key(json, "rowCount"), (int64_t)rows.all.count);
	json_begin_object(json_key(json, "rows"));
	for (enum key key = 0; key <= KEY_COUNT; key++)
		write_column(json_key(json, names[key]), &rows, key);
	json_end_object(json);
}
