#include "window.h"

#include "base/text.h"

struct window *window_create(const struct locations *locations, uint64_t start_ns, uint64_t end_ns,
                             bool has_timeline)
{
	struct window *window = NEW(struct window);
	*window = (struct window){locations, 0, start_ns, end_ns, has_timeline};
	vec_push(&window->columns, (struct column){PC_VALUE_SAMPLES, "count"});
	vec_push(&window->columns, (struct column){PC_VALUE_CPU, "nanoseconds"});
	vec_push(&window->columns, (struct column){PC_VALUE_OFF_CPU, "nanoseconds"});
	vec_resize(&window->columns, FIRST_OWN_COLUMN);
	return window;
}

void window_destroy(struct window *window)
{
	vec_each (column, &window->columns)
		vec_deinit(&column->amounts);
	vec_each (series, &window->counters)
		vec_deinit(&series->points);
	vec_deinit(&window->samples);
	vec_deinit(&window->columns);
	vec_deinit(&window->label_sets);
	vec_deinit(&window->markers);
	vec_deinit(&window->counters);
	vec_deinit(&window->losses);
	vec_deinit(&window->notes);
	vec_deinit(&window->note_kinds);
	facts_deinit(&window->facts);
	vec_deinit(&window->tasks);
	row_index_deinit(&window->sample_index);
	row_index_deinit(&window->label_index);
	row_index_deinit(&window->counter_index);
	stacks_deinit(&window->stacks);
	buffer_deinit(&window->scratch);
	arena_deinit(&window->arena);
	text_table_deinit(&window->texts);
	free(window);
}

const char *window_text(struct window *window, const char *text)
{
	if (!text || utf8_is_valid(text))
		return text_table_intern(&window->texts, text);
	buffer_cut(&window->scratch, 0);
	text_add_valid(&window->scratch, text);
	return text_table_intern(&window->texts, buffer_text(&window->scratch));
}

static void copy_labels(struct window *window, pc_label *copies, const pc_label *labels, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const pc_label *label = &labels[i];
		copies[i].key = window_text(window, label->key);
		copies[i].text = window_text(window, label->text);
		copies[i].unit = label->text ? NULL : window_text(window, label->unit);
		copies[i].number = label->text ? 0 : label->number;
	}
}

static uint32_t label_set_of(struct window *window, const pc_sample_event *sample)
{
	if (!sample->label_count)
		return PC_NO_ROW;
	// With interned texts and no padding, labels compare as bytes.
	size_t size = sample->label_count * sizeof(pc_label);
	pc_label few[8];
	AUTO_FREE pc_label *many = size > sizeof few ? mem_alloc(1, size) : NULL;
	pc_label *labels = memset(many ? many : few, 0, size);
	copy_labels(window, labels, sample->labels, sample->label_count);
	uint64_t hash = hash_bytes(0, labels, size);
	struct row_search search = row_index_search(&window->label_index, hash);
	uint32_t row;
	while (row_index_next(&window->label_index, &search, &row)) {
		const pc_label_set_row *set = &window->label_sets.items[row];
		if (set->label_count == sample->label_count && memcmp(set->labels, labels, size) == 0)
			return row;
	}
	row = (uint32_t)window->label_sets.count;
	vec_push(&window->label_sets,
	         (pc_label_set_row){arena_copy(&window->arena, labels, size), sample->label_count});
	row_index_add(&window->label_index, hash, row);
	return row;
}

static uint32_t labelled_root(struct window *window, uint32_t parent, const pc_location *label)
{
	return stacks_node(&window->stacks, parent, stacks_frame(&window->stacks, (struct frame){label}));
}

static size_t row_for(struct window *window, pc_sample_row sample)
{
	// JIT code is named by the time at which it ran.
	if (!window->has_timeline && !window->stacks.has_jit) {
		uint64_t hash = hash_mix(sample.label_set, (uint64_t)sample.thread << 32 | sample.stack);
		struct row_search search = row_index_search(&window->sample_index, hash);
		for (uint32_t row; row_index_next(&window->sample_index, &search, &row);) {
			pc_sample_row *known = &window->samples.items[row];
			if (known->thread == sample.thread && known->stack == sample.stack &&
			    known->label_set == sample.label_set) {
				known->cpu = known->cpu == sample.cpu ? sample.cpu : PC_NO_ROW;
				return row;
			}
		}
		row_index_add(&window->sample_index, hash, (uint32_t)window->samples.count);
	}
	if (window->samples.count == PC_NO_ROW)
		mem_exhausted();
	vec_push(&window->samples, sample);
	return window->samples.count - 1;
}

static void add_amount(struct column *column, size_t row, int64_t amount)
{
	if (!amount)
		return;
	if (row >= column->amounts.count)
		vec_resize(&column->amounts, row + 1);
	column->amounts.items[row] = add_saturating(column->amounts.items[row], amount);
	column->is_present = true;
}

// NULL when there are too many.
static struct column *column_for(struct window *window, const char *given_name, const char *given_unit)
{
	const char *name = window_text(window, given_name), *unit = window_text(window, given_unit);
	vec_each (column, &window->columns) {
		if (text_equal(column->name, name) && text_equal(column->unit, unit)) {
			column->is_present = true;
			return column;
		}
	}
	if (window->columns.count == MOST_COLUMNS) {
		window_add_note(window, "only the first %d kinds of value were kept", MOST_VALUES);
		return NULL;
	}
	vec_push(&window->columns, (struct column){name, unit, .is_present = true});
	return vec_last(&window->columns);
}

void window_describe_value(struct window *window, const pc_value_event *value)
{
	struct column *column = column_for(window, value->name, value->unit);
	if (column)
		column->info = (pc_value_info){value->info.flags, value->info.period,
		                               window_text(window, value->info.period_name),
		                               window_text(window, value->info.period_unit)};
}

void window_describe_values(struct window *window, const struct facts *facts)
{
	vec_each (value, &facts->values)
		window_describe_value(window, &(*value)->value);
}

static void add_values(struct window *window, const pc_sample_event *sample, size_t row,
                       bool adds_held_levels)
{
	for (size_t i = 0; i < sample->value_count; i++) {
		struct column *column = column_for(window, sample->values[i].name, sample->values[i].unit);
		if (column && adds_held_levels == (sample->held_address && (column->info.flags & PC_VALUE_LEVEL)))
			add_amount(column, row, sample->values[i].amount);
	}
}

size_t window_add_sample(struct window *window, const pc_sample_event *sample, uint32_t thread,
                         const struct spaces *spaces)
{
	const struct locations *locations = window->locations;
	uint32_t stack = sample->flags & PC_SAMPLE_TRUNCATED
	                     ? labelled_root(window, PC_NO_ROW, locations->truncated)
	                     : PC_NO_ROW;
	stack = sample->stack         ? stacks_add_linked(&window->stacks, stack, sample->stack)
	        : sample->frame_count ? stacks_add(&window->stacks, stack, sample, spaces)
	                              : labelled_root(window, stack, locations->no_stack);
	size_t row =
		row_for(window, (pc_sample_row){sample->header.time_ns, thread, stack, label_set_of(window, sample),
	                                    sample->flags & PC_SAMPLE_HAS_CPU ? sample->cpu : PC_NO_ROW});
	add_amount(&window->columns.items[COLUMN_SAMPLES], row, sample->count);
	add_amount(&window->columns.items[COLUMN_CPU], row, sample->cpu_ns);
	add_amount(&window->columns.items[COLUMN_OFF_CPU], row, sample->off_cpu_ns);
	if (window->has_timeline)
		add_amount(&window->columns.items[COLUMN_HELD_ADDRESS], row, (int64_t)sample->held_address);
	add_values(window, sample, row, false);
	return row;
}

void window_add_levels(struct window *window, const pc_sample_event *sample, size_t row)
{
	add_values(window, sample, row, true);
}

void window_set_held_time(struct window *window, size_t row, uint64_t release_ns)
{
	uint64_t held_ns = time_since(release_ns, window->samples.items[row].time_ns);
	if (window->has_timeline)
		add_amount(&window->columns.items[COLUMN_HELD_NS], row, (int64_t)MIN(MAX(held_ns, 1), INT64_MAX));
}

void window_add_marker(struct window *window, const pc_marker_event *marker, uint32_t thread)
{
	if (window->has_timeline)
		vec_push(&window->markers,
		         (pc_marker_row){window_text(window, marker->name), window_text(window, marker->text),
		                         marker->start_ns, marker->end_ns, thread});
}

static struct counter *counter_for(struct window *window, struct counter wanted)
{
	uint64_t hash = hash_mix(wanted.process, (uintptr_t)wanted.name);
	struct row_search search = row_index_search(&window->counter_index, hash);
	for (uint32_t row; row_index_next(&window->counter_index, &search, &row);)
		if (window->counters.items[row].process == wanted.process &&
		    window->counters.items[row].name == wanted.name)
			return &window->counters.items[row];
	row_index_add(&window->counter_index, hash, (uint32_t)window->counters.count);
	vec_push(&window->counters, wanted);
	return vec_last(&window->counters);
}

void window_add_counter(struct window *window, const pc_counter_event *counter, uint32_t process)
{
	if (!window->has_timeline)
		return;
	struct counter *series =
		counter_for(window, (struct counter){window_text(window, counter->name),
	                                         window_text(window, counter->unit), process});
	uint64_t last_ns = series->points.count ? vec_last(&series->points)->time_ns : 0;
	vec_push(&series->points, (pc_counter_point){MAX(counter->header.time_ns, last_ns), counter->level});
}

void window_add_loss(struct window *window, const pc_lost_event *lost)
{
	const char *reason =
		window_text(window, window->losses.count >= MOST_NOTES ? "further reasons were left out"
	                        : lost->reason                     ? lost->reason
	                                                           : "no reason was given");
	vec_each (loss, &window->losses) {
		if (loss->reason == reason) {
			loss->count += lost->count;
			return;
		}
	}
	if (lost->count)
		vec_push(&window->losses, (struct loss){reason, lost->count});
}

void window_keep_note(struct window *window, const char *kind, const char *text)
{
	const char *fresh = window_text(window, text);
	vec_each (note, &window->notes)
		if (*note == fresh)
			return;
	vec_push(&window->notes, fresh);
	vec_push(&window->note_kinds, window_text(window, kind));
}

void window_add_note(struct window *window, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	window_keep_note(window, NULL, buffer_text(&text));
}

void window_seal(struct window *window, const struct facts *facts, const struct tasks *tasks)
{
	window->facts =
		(struct facts){facts->unix_time_ns, facts->duration_ns, facts->interval_ns,
	                   window_text(window, facts->title), window_text(window, facts->default_value)};
	window->has_timeline &= !facts->lacks_timeline;
	vec_each (entry, &facts->metadata)
		vec_push(&window->facts.metadata,
		         (pc_metadata_row){window_text(window, entry->key), window_text(window, entry->value)});
	vec_each (entry, &tasks->all) {
		const struct task *task = *entry;
		uint64_t origin_ns = task->origin_ns == PC_NO_TIME ? window->start_ns : task->origin_ns;
		struct task_copy copy = {
			.serial = task->serial,
			.process = task->process ? task->process->serial : PC_NO_ROW,
			.id = task->id,
			.start_ns = time_since(task->start_ns, origin_ns),
			.end_ns = time_since(task->end_ns, origin_ns),
			.origin_ns = origin_ns,
			.name = window_text(window, task->name),
			.arguments = window_text(window, task->arguments),
			.is_optional = task->was_replaced || task->end_ns < origin_ns,
		};
		if (task->labels) {
			const pc_labels_event *given = &task->labels->labels;
			pc_label *labels = arena_alloc(&window->arena, given->label_count, sizeof *labels);
			copy_labels(window, labels, given->labels, given->label_count);
			copy.labels = (pc_label_set_row){labels, given->label_count};
		}
		vec_push(&window->tasks, copy);
	}
	vec_each (column, &window->columns)
		if (column->is_present)
			vec_resize(&column->amounts, window->samples.count);
	row_index_deinit(&window->sample_index);
}
