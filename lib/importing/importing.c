#include "importing/importing.h"

void frame_list_deinit(struct frame_list *frames)
{
	vec_deinit(frames);
}

void frame_list_reverse(struct frame_list *frames)
{
	for (size_t i = 0; i < frames->count / 2; i++) {
		pc_frame other = frames->items[frames->count - 1 - i];
		frames->items[frames->count - 1 - i] = frames->items[i];
		frames->items[i] = other;
	}
}

bool frame_count_check(size_t count, pc_error *error)
{
	// One place stays free for [truncated].
	return count < PC_MAX_FRAMES ||
	       fail(error, "a stack is deeper than the limit of %d frames; the file is probably damaged",
	            PC_MAX_FRAMES - 1);
}

void emit_note(pc_sink *sink, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), .text = buffer_text(&text)};
	sink->emit(sink, &note.header);
}

void emit_no_timeline(pc_sink *sink, uint64_t interval_ns)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .flags = PC_RUN_NO_TIMELINE,
	                    .interval_ns = interval_ns};
	sink->emit(sink, &run.header);
}

void emit_lost(pc_sink *sink, uint64_t count, const char *reason)
{
	pc_lost_event lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, 0), count, reason};
	if (count)
		sink->emit(sink, &lost.header);
}

void emit_default_value(pc_sink *sink, const char *name)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .default_value = name};
	sink->emit(sink, &run.header);
}

void emit_metadata(pc_sink *sink, const char *key, const char *value)
{
	pc_metadata_event metadata = {PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), key, value};
	sink->emit(sink, &metadata.header);
}

void emit_process_name(pc_sink *sink, uint64_t pid, const char *name)
{
	pc_process_event process = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0), .pid = pid, .name = name};
	sink->emit(sink, &process.header);
}

void emit_thread_name(pc_sink *sink, uint64_t pid, uint64_t tid, const char *name)
{
	pc_thread_event thread = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, 0), .pid = pid, .tid = tid,
	                          .name = name};
	sink->emit(sink, &thread.header);
}

void emit_sample(pc_sink *sink, pc_sample_event *sample, const struct frame_list *frames)
{
	sample->header.size = sizeof *sample;
	sample->header.type = PC_EVENT_SAMPLE;
	sample->frames = frames->items;
	sample->frame_count = (uint32_t)frames->count;
	sink->emit(sink, &sample->header);
}

int64_t weight_times(int64_t count, uint64_t each)
{
	int64_t product;
	return __builtin_mul_overflow(count, each, &product) ? INT64_MAX : product;
}

int64_t weight_round(double amount)
{
	return amount >= 0x1p63 ? INT64_MAX : amount > 0 ? (int64_t)(amount + 0.5) : 0;
}

uint32_t texts_find(const struct text_table *table, const char *text)
{
	struct row_search search = row_index_search(&table->index, hash_text(0, text));
	for (uint32_t row; row_index_next(&table->index, &search, &row);)
		if (text_equal(table->texts.items[row], text))
			return row;
	return NO_ROW;
}
