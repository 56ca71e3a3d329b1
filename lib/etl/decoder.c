// The two queues.
#include "etl/internal.h"
#include "importing/importing.h"

struct etl_decoder *etl_decoder_create(const struct etl_settings *settings)
{
	struct etl_decoder *decoder = NEW(struct etl_decoder);
	decoder->settings = *settings;
	decoder->first_item = 1;
	return decoder;
}

static void item_deinit(struct item *item)
{
	free(item->name);
	free(item->arguments);
	if (item->type == PC_EVENT_MAPPING)
		etl_image_destroy(item->image);
	if (item->type == PC_EVENT_SAMPLE) {
		etl_stack_release(item->sample.kernel);
		etl_stack_release(item->sample.user);
	}
}

void etl_decoder_destroy(struct etl_decoder *decoder)
{
	vec_each (queued, &decoder->records)
		free((void *)queued->record.payload.data);
	vec_each (item, &decoder->items)
		item_deinit(item);
	map_each (slot, &decoder->undefined_stacks)
		etl_stack_release(slot->pointer);
	etl_tasks_deinit(decoder);
	map_deinit(&decoder->undefined_stacks);
	map_deinit(&decoder->requested);
	vec_deinit(&decoder->records);
	vec_deinit(&decoder->items);
	vec_deinit(&decoder->frames);
	vec_deinit(&decoder->methods);
	arena_deinit(&decoder->method_names);
	free(decoder);
}

void etl_decoder_follow(struct etl_decoder *decoder, uint32_t pid)
{
	map_insert(&decoder->requested, pid);
}

void etl_decoder_set_interval(struct etl_decoder *decoder, uint64_t interval_ns)
{
	decoder->interval_ns = interval_ns;
}

typedef bool decode_fn(struct etl_decoder *decoder, const struct etl_record *record);

static decode_fn *decoder_for(const struct etl_record *record)
{
	uint8_t opcode = record->opcode;
	bool is_lifetime = opcode >= ETL_START && opcode <= ETL_CLOSING_RUNDOWN;
	switch (record->group) {
	case ETL_GROUP_PROCESS:
		return is_lifetime ? etl_decode_process : NULL;
	case ETL_GROUP_THREAD:
		if (opcode == ETL_THREAD_SWITCH)
			return etl_decode_switch;
		return is_lifetime || opcode == ETL_THREAD_NAME ? etl_decode_thread : NULL;
	case ETL_GROUP_IMAGE:
		return (is_lifetime && opcode != ETL_START) || opcode == ETL_IMAGE_LOAD ? etl_decode_image : NULL;
	case ETL_GROUP_IMAGE_ID:
		return opcode == ETL_IMAGE_ID_CODE || opcode == ETL_IMAGE_ID_DEBUG ? etl_decode_image_id : NULL;
	case ETL_GROUP_PROFILE:
		return opcode == ETL_PROFILE_SAMPLE || opcode == ETL_PROFILE_SET_INTERVAL ||
		               opcode == ETL_PROFILE_START
		           ? etl_decode_profile
		           : NULL;
	case ETL_GROUP_STACK:
		return opcode == ETL_STACK_WALK || (opcode >= ETL_STACK_KEY_EVICTED && opcode <= ETL_STACK_USER_KEY)
		           ? etl_decode_stack
		           : NULL;
	case ETL_GROUP_DOTNET:
	case ETL_GROUP_DOTNET_RUNDOWN:
		return opcode == ETL_METHOD_LOAD || opcode == ETL_METHOD_UNLOAD ? etl_decode_method : NULL;
	default:
		return NULL;
	}
}

void etl_decoder_add(struct etl_decoder *decoder, const struct etl_record *record)
{
	decode_fn *decode = decoder_for(record);
	if (!decode || (decode == etl_decode_switch && !decoder->settings.keeps_waits))
		return;
	struct queued_record queued = {record->ticks, decoder->record_count++, *record};
	// A thread logs its own end and its process's, and may be sampled after that.
	if (record->opcode == ETL_END && record->group != ETL_GROUP_IMAGE)
		queued.due_ticks += decoder->settings.ticks_per_second / 4;
	queued.record.payload.data = mem_copy(record->payload.data, record->payload.size);
	vec_push(&decoder->records, queued);
	decoder->last_ticks = MAX(decoder->last_ticks, record->ticks);
}

void etl_item_emit(struct etl_decoder *decoder, struct item *item)
{
	pc_sink *sink = decoder->settings.sink;
	uint64_t time_ns = etl_ticks_to_ns(item->ticks, decoder->settings.ticks_per_second);
	if (item->type == PC_EVENT_PROCESS) {
		pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, time_ns),
		                          .change = item->change, .pid = item->pid, .name = item->name,
		                          .arguments = item->arguments};
		sink->emit(sink, &event.header);
	} else if (item->type == PC_EVENT_THREAD) {
		pc_thread_event event = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, time_ns), .change = item->change,
		                         .pid = item->pid, .tid = item->tid, .name = item->name};
		sink->emit(sink, &event.header);
	} else if (item->type == PC_EVENT_MAPPING) {
		etl_mapping_emit(decoder, item, time_ns);
	} else {
		etl_sample_emit(decoder, item);
	}
	item_deinit(item);
}

static int compare_records(const void *a, const void *b)
{
	const struct queued_record *first = a, *second = b;
	int by_time = COMPARE(first->due_ticks, second->due_ticks);
	return by_time ? by_time : COMPARE(first->order, second->order);
}

static void decode_until(struct etl_decoder *decoder, uint64_t ticks)
{
	vec_sort(&decoder->records, compare_records);
	size_t kept = 0;
	vec_each (queued, &decoder->records) {
		if (queued->due_ticks > ticks) {
			decoder->records.items[kept++] = *queued;
			continue;
		}
		decode_fn *decode = decoder_for(&queued->record);
		decoder->malformed_count += !decode || !decode(decoder, &queued->record);
		free((void *)queued->record.payload.data);
	}
	decoder->records.count = kept;
}

static void emit_until(struct etl_decoder *decoder, uint64_t ticks)
{
	size_t done = 0;
	for (; done < decoder->items.count && decoder->items.items[done].ticks <= ticks; done++)
		etl_item_emit(decoder, &decoder->items.items[done]);
	if (!done)
		return;
	decoder->first_item += done;
	decoder->items.count -= done;
	memmove(decoder->items.items, decoder->items.items + done, decoder->items.count * sizeof(struct item));
}

void etl_decoder_flush(struct etl_decoder *decoder, uint64_t arrived_ticks, uint64_t settled_ticks)
{
	decode_until(decoder, arrived_ticks);
	emit_until(decoder, settled_ticks);
}

static void note_count(struct etl_decoder *decoder, uint64_t count, const char *what)
{
	if (count)
		emit_note(decoder->settings.sink, "%" PRIu64 " of the trace's %s", count, what);
}

uint64_t etl_decoder_finish(struct etl_decoder *decoder)
{
	decode_until(decoder, UINT64_MAX);
	map_each (slot, &decoder->threads)
		etl_wait_end(decoder, (uint32_t)slot->key, decoder->last_ticks, 0);
	emit_until(decoder, UINT64_MAX);
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0),
	                    .interval_ns = decoder->interval_ns ? decoder->interval_ns : DEFAULT_INTERVAL_NS};
	decoder->settings.sink->emit(decoder->settings.sink, &run.header);

	note_count(decoder, decoder->malformed_count, "events could not be read, and are left out");
	note_count(decoder, decoder->unresolved_count,
	           "samples refer to a cached stack that it never spells out; it may have been cut short");
	// A few always lose theirs, as the trace starts and stops.
	note_count(decoder, decoder->stackless_count,
	           decoder->stackless_count <= decoder->sample_count / 2
	               ? "samples have no stack"
	               : "samples have no stack; record with stack walking, as wpr -start CPU does");
	return decoder->sample_count;
}
