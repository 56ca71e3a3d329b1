#include "history.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/words.h"

enum {
	MOST_NOTES = 50
};

struct column {
	const char *name, *unit;
	VEC(int64_t) amounts;
};

// A row is found by a text that spells its contents. Each table of keys numbers them as the rows are.
enum table {
	MODULES,
	FUNCTIONS,
	FRAMES,
	PROCESSES,
	THREADS,
	LABEL_SETS,
	VALUES,
	NOTES,
	SAMPLES,
	TABLE_COUNT
};

struct history {
	pc_profile profile;
	struct text_table keys[TABLE_COUNT], texts;
	struct map stack_rows; // plus one
	VEC(const pc_module *) modules;
	VEC(pc_function_row) functions;
	VEC(pc_line_row) lines;
	VEC(pc_frame_row) frames;
	VEC(const char *) languages;
	VEC(pc_stack_row) stacks;
	VEC(pc_process_row) processes;
	VEC(pc_label_set_row) process_labels;
	VEC(pc_thread_row) threads;
	VEC(pc_label_set_row) label_sets;
	VEC(pc_sample_row) samples;
	VEC(struct column) columns;
	VEC(pc_value_column) values;
	VEC(pc_value_info) value_infos;
	VEC(pc_metadata_row) metadata;
	VEC(const char *) notes;
	char loss_note[80];
};

// Returns whether the row is new, and then the caller adds it.
PRINTF_LIKE(4, 5)
static bool find_row(struct history *history, enum table table, uint32_t *row, const char *format, ...)
{
	SCOPED(buffer) key = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&key, format, arguments);
	va_end(arguments);
	size_t count = history->keys[table].texts.count;
	*row = text_table_add(&history->keys[table], buffer_text(&key));
	return *row == count;
}

// Equal texts get equal pointers, so a key may spell the pointer.
static const char *keep(struct history *history, const char *text)
{
	return text_table_intern(&history->texts, text);
}

static uint32_t add_module(struct history *history, const pc_profile *from, uint32_t source)
{
	uint32_t row = PC_NO_ROW;
	if (source == PC_NO_ROW || !find_row(history, MODULES, &row, "%" PRIu64, from->modules[source]->id))
		return row;
	pc_module *copy = arena_copy(&history->texts.arena, from->modules[source], sizeof *copy);
	copy->size = sizeof *copy;
	const char **texts[] = {&copy->path,     &copy->name,       &copy->format,   &copy->arch, &copy->code_id,
	                        &copy->debug_id, &copy->debug_path, &copy->file_key, &copy->root};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = keep(history, *texts[i]);
	vec_push(&history->modules, copy);
	return row;
}

static uint32_t add_function(struct history *history, const pc_profile *from, uint32_t source)
{
	const pc_function_row *old = &from->functions[source];
	pc_function_row function = {keep(history, old->name), keep(history, old->linkage_name),
	                            keep(history, old->file), old->line, add_module(history, from, old->module)};
	uint32_t row;
	if (find_row(history, FUNCTIONS, &row, "%p %p %" PRIu32, (const void *)function.name,
	             (const void *)function.file, function.module))
		vec_push(&history->functions, function);
	return row;
}

static uint32_t add_frame(struct history *history, const pc_profile *from, uint32_t source)
{
	pc_frame_row frame = from->frames[source];
	const pc_line_row *lines = from->lines + frame.first_line;
	frame.module = add_module(history, from, frame.module);
	frame.first_line = (uint32_t)history->lines.count;
	SCOPED(buffer) spelled = {0};
	for (uint32_t i = 0; i < frame.line_count; i++) {
		vec_push(&history->lines,
		         (pc_line_row){add_function(history, from, lines[i].function), lines[i].line});
		buffer_format(&spelled, " %" PRIu32 ":%" PRIu32, vec_last(&history->lines)->function, lines[i].line);
	}
	uint32_t row;
	if (find_row(history, FRAMES, &row, "%" PRIx64 "%s", frame.address, buffer_text(&spelled))) {
		vec_push(&history->frames, frame);
		vec_push(&history->languages, keep(history, pc_frame_language(from, source)));
	} else {
		history->lines.count = frame.first_line;
	}
	return row;
}

// Returns the new row of each of the profile's stacks.
static uint32_t *add_stacks(struct history *history, const pc_profile *from)
{
	AUTO_FREE uint32_t *frame_rows = NEW_ARRAY(uint32_t, from->frame_count);
	for (uint32_t i = 0; i < from->frame_count; i++)
		frame_rows[i] = add_frame(history, from, i);
	uint32_t *rows = NEW_ARRAY(uint32_t, from->stack_count);
	for (uint32_t i = 0; i < from->stack_count; i++) {
		uint32_t parent = from->stacks[i].parent;
		pc_stack_row stack = {parent == PC_NO_ROW ? PC_NO_ROW : rows[parent],
		                      frame_rows[from->stacks[i].frame]};
		struct map_slot *slot = map_insert(&history->stack_rows, (uint64_t)stack.parent << 32 | stack.frame);
		if (!slot->number) {
			vec_push(&history->stacks, stack);
			slot->number = history->stacks.count;
		}
		rows[i] = (uint32_t)slot->number - 1;
	}
	return rows;
}

static pc_label_set_row copy_labels(struct history *history, pc_label_set_row set)
{
	pc_label *labels = arena_alloc(&history->texts.arena, set.label_count + 1, sizeof *labels);
	for (uint64_t i = 0; i < set.label_count; i++) {
		const pc_label *old = &set.labels[i];
		labels[i] = (pc_label){keep(history, old->key), keep(history, old->text), keep(history, old->unit),
		                       old->number};
	}
	return (pc_label_set_row){labels, set.label_count};
}

static uint32_t add_label_set(struct history *history, const pc_profile *from, uint32_t source)
{
	if (source == PC_NO_ROW)
		return PC_NO_ROW;
	pc_label_set_row set = from->label_sets[source];
	SCOPED(buffer) spelled = {0};
	for (const pc_label *label = set.labels; label < set.labels + set.label_count; label++)
		buffer_format(&spelled, "%p %p %" PRId64 " ", (const void *)keep(history, label->key),
		              (const void *)keep(history, label->text), label->number);
	uint32_t row;
	if (find_row(history, LABEL_SETS, &row, "%s", buffer_text(&spelled)))
		vec_push(&history->label_sets, copy_labels(history, set));
	return row;
}

// A process's first thread here is taken for its main one, as the real one may never be sampled.
static uint32_t add_thread(struct history *history, const pc_profile *from, uint32_t source)
{
	const pc_thread_row *thread = &from->threads[source];
	const pc_process_row *process = &from->processes[thread->process];
	uint32_t process_row, row;
	bool is_first = find_row(history, PROCESSES, &process_row, "%" PRIu64 " %s", process->pid, process->name);
	if (is_first) {
		vec_push(&history->processes,
		         (pc_process_row){process->pid, keep(history, process->name), 0, PC_NO_TIME});
		vec_push(&history->process_labels, copy_labels(history, pc_process_labels(from, thread->process)));
	}
	if (find_row(history, THREADS, &row, "%" PRIu32 " %" PRIu64, process_row, thread->tid))
		vec_push(&history->threads, (pc_thread_row){thread->tid, NULL, 0, PC_NO_TIME, process_row, is_first});
	history->threads.items[row].name = keep(history, thread->name);
	return row;
}

// Returns the new row of each of the profile's samples.
static uint32_t *add_samples(struct history *history, const pc_profile *from)
{
	AUTO_FREE uint32_t *stack_rows = add_stacks(history, from);
	uint32_t *rows = NEW_ARRAY(uint32_t, from->sample_count);
	for (uint32_t i = 0; i < from->sample_count; i++) {
		const pc_sample_row *old = &from->samples[i];
		pc_sample_row sample = {0, add_thread(history, from, old->thread), stack_rows[old->stack],
		                        add_label_set(history, from, old->label_set), PC_NO_ROW};
		if (find_row(history, SAMPLES, &rows[i], "%" PRIx32 " %" PRIx32 " %" PRIx32, sample.thread,
		             sample.stack, sample.label_set))
			vec_push(&history->samples, sample);
	}
	return rows;
}

static void add_value(struct history *history, const pc_profile *from, uint32_t source,
                      const uint32_t *sample_rows)
{
	const pc_value_column *value = &from->values[source];
	pc_value_info info = pc_value_info_of(from, source);
	uint32_t row;
	if (find_row(history, VALUES, &row, "%s", value->name)) {
		vec_push(&history->columns, (struct column){keep(history, value->name), keep(history, value->unit)});
		vec_push(&history->value_infos,
		         (pc_value_info){info.flags, info.period, keep(history, info.period_name),
		                         keep(history, info.period_unit)});
	}
	struct column *column = &history->columns.items[row];
	if (info.flags & PC_VALUE_LEVEL)
		column->amounts.count = 0;
	vec_resize(&column->amounts, history->samples.count);
	for (uint32_t i = 0; i < from->sample_count; i++)
		column->amounts.items[sample_rows[i]] =
			add_saturating(column->amounts.items[sample_rows[i]], value->amounts[i]);
	if (source == from->default_value)
		history->profile.default_value = row;
}

static void add_facts(struct history *history, const pc_profile *from)
{
	pc_profile *sum = &history->profile;
	sum->title = keep(history, from->title);
	sum->unix_time_ns = sum->unix_time_ns ? sum->unix_time_ns : from->unix_time_ns;
	sum->duration_ns += from->duration_ns;
	sum->interval_ns = from->interval_ns;
	sum->lost_count += from->lost_count;
	history->metadata.count = 0;
	for (const pc_metadata_row *row = from->metadata; row < from->metadata + from->metadata_count; row++)
		vec_push(&history->metadata, (pc_metadata_row){keep(history, row->key), keep(history, row->value)});
	for (uint32_t i = 0, row; i < from->note_count && history->keys[NOTES].texts.count < MOST_NOTES; i++) {
		// Their figures hold for one profile only.
		const char *kind = pc_note_kind(from, i);
		if (!kind || !words_contain(PC_NOTE_LOST " " PC_NOTE_TRUNCATED " " PC_NOTE_UNNAMED, kind))
			find_row(history, NOTES, &row, "%s", from->notes[i]);
	}
}

void history_add(struct history *history, const pc_profile *profile)
{
	AUTO_FREE uint32_t *sample_rows = add_samples(history, profile);
	for (uint32_t i = 0; i < profile->value_count; i++)
		add_value(history, profile, i, sample_rows);
	add_facts(history, profile);
}

static void sum_values(struct history *history)
{
	history->values.count = 0;
	vec_each (column, &history->columns) {
		vec_resize(&column->amounts, history->samples.count);
		int64_t total = 0;
		vec_each (amount, &column->amounts)
			total = add_saturating(total, *amount);
		vec_push(&history->values,
		         (pc_value_column){column->name, column->unit, column->amounts.items, total});
	}
}

static void list_notes(struct history *history)
{
	history->notes.count = 0;
	vec_each (note, &history->keys[NOTES].texts)
		vec_push(&history->notes, *note);
	snprintf(history->loss_note, sizeof history->loss_note, "%" PRIu64 " samples were lost; lower --rate",
	         history->profile.lost_count);
	if (history->profile.lost_count)
		vec_push(&history->notes, history->loss_note);
}

#define SHOW(table, count_field) \
	(profile->table = history->table.items, profile->count_field = (uint32_t)history->table.count)

const pc_profile *history_profile(struct history *history)
{
	pc_profile *profile = &history->profile;
	if (!history->columns.count)
		return NULL;
	sum_values(history);
	list_notes(history);
	SHOW(modules, module_count);
	SHOW(functions, function_count);
	SHOW(lines, line_count);
	SHOW(frames, frame_count);
	SHOW(stacks, stack_count);
	SHOW(processes, process_count);
	SHOW(threads, thread_count);
	SHOW(label_sets, label_set_count);
	SHOW(samples, sample_count);
	SHOW(values, value_count);
	SHOW(metadata, metadata_count);
	SHOW(notes, note_count);
	profile->frame_languages = history->languages.items;
	profile->value_infos = history->value_infos.items;
	profile->process_labels = history->process_labels.items;
	return profile;
}

struct history *history_create(void)
{
	struct history *history = NEW(struct history);
	history->profile.size = sizeof(pc_profile);
	return history;
}

void history_destroy(struct history *history)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		text_table_deinit(&history->keys[i]);
	text_table_deinit(&history->texts);
	map_deinit(&history->stack_rows);
	vec_each (column, &history->columns)
		vec_deinit(&column->amounts);
	void *arrays[] = {history->modules.items,    history->functions.items,      history->lines.items,
	                  history->frames.items,     history->languages.items,      history->stacks.items,
	                  history->processes.items,  history->process_labels.items, history->threads.items,
	                  history->label_sets.items, history->samples.items,        history->columns.items,
	                  history->values.items,     history->value_infos.items,    history->metadata.items,
	                  history->notes.items};
	for (size_t i = 0; i < COUNT_OF(arrays); i++)
		free(arrays[i]);
	free(history);
}
