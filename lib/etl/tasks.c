// Processes, threads and images.
//
// Whatever is first heard of in a rundown, or as it ends, has been there since before the trace. Its
// description is emitted at once, ahead of the samples that still wait.
#include "base/text.h"
#include "etl/internal.h"

struct process *etl_process(struct etl_decoder *decoder, uint32_t pid)
{
	struct map_slot *slot = map_insert(&decoder->processes, pid);
	if (!slot->pointer)
		slot->pointer = NEW(struct process);
	return slot->pointer;
}

struct thread_state *etl_thread(struct etl_decoder *decoder, uint32_t tid)
{
	struct thread_state *thread = map_pointer(&decoder->threads, tid);
	if (!thread) {
		thread = map_insert(&decoder->threads, tid)->pointer = NEW(struct thread_state);
		thread->pid = tid == IDLE_ID ? IDLE_ID : UNKNOWN_PID;
	}
	return thread;
}

bool etl_is_followed(struct etl_decoder *decoder, uint32_t pid)
{
	const struct process *process = map_pointer(&decoder->processes, pid);
	return decoder->settings.follows_all || (process && process->is_followed) ||
	       map_find(&decoder->requested, pid);
}

void etl_image_destroy(struct image *image)
{
	free(image->debug_path);
	free(image);
}

static void forget_images(struct process *process)
{
	map_each (slot, &process->images)
		etl_image_destroy(slot->pointer);
	map_deinit(&process->images);
	process->images = (struct map){0};
}

void etl_tasks_deinit(struct etl_decoder *decoder)
{
	map_each (slot, &decoder->processes) {
		forget_images(slot->pointer);
		free(slot->pointer);
	}
	map_each (slot, &decoder->threads)
		free(slot->pointer);
	map_deinit(&decoder->processes);
	map_deinit(&decoder->threads);
}

char *etl_read_wide_text(struct cursor *cursor)
{
	struct cursor start = *cursor;
	size_t size = 0;
	while (cursor_left(cursor) >= 2 && cursor_u16(cursor))
		size += 2;
	SCOPED(buffer) text = {0};
	text_add_utf16(&text, cursor_span(&start, size), false);
	return text.size ? buffer_take(&text) : NULL;
}

static void skip_user(struct cursor *cursor, const struct etl_record *record)
{
	// Either four zeros, or a TOKEN_USER and then its SID.
	if (!cursor_u32(cursor))
		return;
	cursor_skip(cursor, 2 * record->pointer_size - 4 + 1);
	uint64_t part_count = cursor_u8(cursor);
	cursor_skip(cursor, 6 + 4 * part_count);
}

static char *read_arguments(struct cursor *cursor)
{
	AUTO_FREE char *line = etl_read_wide_text(cursor);
	const char *at = line ? line : "";
	for (bool quoted = false; *at && (quoted || (*at != ' ' && *at != '\t')); at++)
		quoted ^= *at == '"';
	at += strspn(at, " \t");
	return *at ? text_copy(at) : NULL;
}

// Takes over what the item owns.
static void announce(struct etl_decoder *decoder, struct item item, bool is_new)
{
	item.change = is_new ? PC_CHANGE_START : PC_CHANGE_NAME;
	if (is_new) {
		vec_push(&decoder->items, item);
	} else {
		item.ticks = 0;
		etl_item_emit(decoder, &item);
	}
}

static void announce_end(struct etl_decoder *decoder, struct item item)
{
	vec_push(&decoder->items, (struct item){item.type, PC_CHANGE_END, item.ticks, item.pid, item.tid});
}

bool etl_decode_process(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_at(record->payload, record->pointer_size);
	uint32_t pid = cursor_u32(&fields), parent_pid = cursor_u32(&fields);
	// The session and exit status; from version 3 the page tables, and from 4 flags.
	cursor_skip(&fields,
	            8 + (record->version >= 3 ? record->pointer_size : 0) + (record->version >= 4 ? 4 : 0));
	skip_user(&fields, record);
	const char *name = cursor_text(&fields);
	if (fields.failed)
		return false;

	struct process *process = etl_process(decoder, pid);
	bool is_new = record->opcode == ETL_START;
	if (is_new) {
		const struct process *parent = map_pointer(&decoder->processes, parent_pid);
		bool inherits = parent && parent->is_followed && !parent->has_ended;
		forget_images(process);
		*process = (struct process){.start_ticks = record->ticks, .is_followed = inherits};
	} else if (record->ticks < process->start_ticks) {
		return true; // the end of the last one with this id
	}
	process->is_followed = etl_is_followed(decoder, pid);
	map_remove(&decoder->requested, pid);
	struct item item = {PC_EVENT_PROCESS, .ticks = record->ticks, .pid = pid};
	if (!process->is_known && process->is_followed) {
		item.name = *name ? text_copy(name) : NULL;
		item.arguments = read_arguments(&fields);
		announce(decoder, item, is_new);
	}
	process->is_known = true;
	if (record->opcode == ETL_END) {
		process->has_ended = true;
		forget_images(process);
		if (process->is_followed)
			announce_end(decoder, item);
	}
	return true;
}

bool etl_decode_thread(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint32_t pid = cursor_u32(&fields), tid = cursor_u32(&fields);
	if (fields.failed)
		return false;
	struct item item = {PC_EVENT_THREAD, PC_CHANGE_NAME, record->ticks, pid, tid};
	bool is_followed = etl_is_followed(decoder, pid);
	if (record->opcode == ETL_THREAD_NAME) {
		if (is_followed && (item.name = etl_read_wide_text(&fields)))
			vec_push(&decoder->items, item);
		return true;
	}

	struct thread_state *thread = etl_thread(decoder, tid);
	bool is_new = record->opcode == ETL_START;
	if (is_new)
		*thread = (struct thread_state){.start_ticks = record->ticks};
	else if (record->ticks < thread->start_ticks)
		return true;
	thread->pid = pid;
	if (!thread->is_known)
		etl_samples_claim(decoder, thread, is_followed);
	if (!thread->is_known && is_followed) {
		// Since Windows 10 a name follows the stacks' bounds, the entry point and the priorities.
		cursor_skip(&fields, 7 * record->pointer_size + 8);
		item.name = etl_read_wide_text(&fields);
		announce(decoder, item, is_new);
	}
	thread->is_known = true;
	if (record->opcode == ETL_END) {
		thread->wait_state = NULL;
		if (is_followed)
			announce_end(decoder, item);
	}
	return true;
}

// NULL when the process is not followed.
static struct image *image_at(struct etl_decoder *decoder, const struct etl_record *record, uint32_t pid,
                              uint64_t base)
{
	bool is_kernel = etl_is_kernel_address(base, record);
	if (!is_kernel && !etl_is_followed(decoder, pid))
		return NULL;
	struct map_slot *slot = map_insert(&etl_process(decoder, is_kernel ? IDLE_ID : pid)->images, base);
	if (!slot->pointer)
		slot->pointer = mem_copy(&(struct image){.base = base, .is_kernel = is_kernel}, sizeof(struct image));
	return slot->pointer;
}

static void set_code_id(struct image *image, uint32_t time_stamp, uint64_t size)
{
	snprintf(image->code_id, sizeof image->code_id, "%08" PRIX32 "%" PRIx32, time_stamp, (uint32_t)size);
}

// These come just before the event that they describe.
bool etl_decode_image_id(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint64_t base = etl_read_pointer(&fields, record);
	uint64_t size = record->opcode == ETL_IMAGE_ID_CODE ? etl_read_pointer(&fields, record) : 0;
	uint32_t pid = cursor_u32(&fields), first_word = cursor_u32(&fields);
	struct image *image = fields.failed ? NULL : image_at(decoder, record, pid, base);
	if (!image)
		return !fields.failed;
	if (record->opcode == ETL_IMAGE_ID_CODE) {
		set_code_id(image, first_word, size);
		return true;
	}
	unsigned second = cursor_u16(&fields), third = cursor_u16(&fields);
	uint64_t rest = __builtin_bswap64(cursor_u64(&fields));
	uint32_t age = cursor_u32(&fields);
	const char *path = cursor_text(&fields);
	if (fields.failed)
		return false;
	snprintf(image->debug_id, sizeof image->debug_id, "%08" PRIX32 "%04X%04X%016" PRIX64 "%" PRIX32,
	         first_word, second, third, rest, age);
	free(image->debug_path);
	image->debug_path = *path ? text_copy(path) : NULL;
	return true;
}

static struct image *image_copy(const struct image *image)
{
	struct image *copy = mem_copy(image, sizeof *image);
	copy->debug_path = text_copy(image->debug_path);
	return copy;
}

bool etl_decode_image(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint64_t base = etl_read_pointer(&fields, record), size = etl_read_pointer(&fields, record);
	uint32_t pid = cursor_u32(&fields);
	cursor_skip(&fields, 4); // the checksum
	uint32_t time_stamp = cursor_u32(&fields);
	cursor_skip(&fields, 4 + record->pointer_size + 16); // the signature, the preferred base, and spares
	AUTO_FREE char *path = etl_read_wide_text(&fields);
	if (fields.failed || !size || base + size < base)
		return false;
	struct image *image = image_at(decoder, record, pid, base);
	if (!image)
		return true;

	image->size = size;
	if (time_stamp)
		set_code_id(image, time_stamp, size);
	struct item item = {PC_EVENT_MAPPING, .ticks = record->ticks, .pid = pid};
	if (!image->is_known || record->opcode == ETL_IMAGE_LOAD) {
		struct item load = item;
		load.name = text_copy(path ? path : "[unnamed image]");
		load.image = image_copy(image);
		// In a process that began during the trace, it cannot go ahead of that beginning.
		bool is_young = !image->is_kernel && etl_process(decoder, pid)->start_ticks;
		announce(decoder, load, record->opcode == ETL_IMAGE_LOAD || is_young);
	}
	// The next image here must not inherit these.
	free(image->debug_path);
	*image = (struct image){base, size, .is_kernel = image->is_kernel, .is_known = true};
	if (record->opcode == ETL_END) {
		item.image = image_copy(image);
		vec_push(&decoder->items, item);
	}
	return true;
}

void etl_mapping_emit(struct etl_decoder *decoder, const struct item *item, uint64_t time_ns)
{
	const struct image *image = item->image;
	pc_module module = {.size = sizeof module,
	                    .kind = image->is_kernel ? PC_MODULE_KERNEL : PC_MODULE_FILE,
	                    .path = item->name,
	                    .format = "pe",
	                    .code_id = *image->code_id ? image->code_id : NULL,
	                    .debug_id = *image->debug_id ? image->debug_id : NULL,
	                    .debug_path = image->debug_path};
	if (item->name && decoder->settings.describe_module)
		decoder->settings.describe_module(decoder->settings.context, &module);
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns),
	                          .pid = image->is_kernel ? PC_ALL_PROCESSES : item->pid, .start = image->base,
	                          .end = image->base + image->size, .module = item->name ? &module : NULL};
	decoder->settings.sink->emit(decoder->settings.sink, &event.header);
}
