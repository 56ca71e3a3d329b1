#include "stand_ins.h"

#include "base/cursor.h"

enum {
	ITEMS = 32, // of each pool; the seeds have the same
};

static volatile uint64_t checksum;

static void fill(struct cursor *input, void *to, size_t size)
{
	struct span bytes = cursor_span(input, MIN(size, cursor_left(input)));
	memset(to, 0, size);
	copy_bytes(to, bytes.data, bytes.size);
}

struct channel_memory *memory_from(const uint8_t *data, size_t size)
{
	static struct channel_memory memory;
	struct cursor input = cursor_of((struct span){data, size});
	memory.last_sent = cursor_u32(&input);
	memory.lost_samples = cursor_u64(&input);
	memory.lost_frees = cursor_u32(&input);
	memory.message_pool.free_list = memory.block_pool.free_list = 0;
	fill(&input, memory.next_message, ITEMS * sizeof *memory.next_message);
	fill(&input, memory.next_block, ITEMS * sizeof *memory.next_block);
	fill(&input, memory.messages, ITEMS * sizeof *memory.messages);
	for (size_t i = 1; i < ITEMS; i++)
		fill(&input, memory.blocks[i], 512);
	return &memory;
}

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void emit(pc_sink *sink, const pc_event *event)
{
	const pc_sample_event *sample = (const pc_sample_event *)event;
	const pc_mapping_event *mapping = (const pc_mapping_event *)event;
	if (event->type == PC_EVENT_SAMPLE) {
		require(sample->cpu_ns >= 0);
		for (size_t i = 0; i < sample->frame_count; i++)
			checksum += sample->frames[i].kind;
		for (size_t i = 0; i < sample->value_count; i++)
			require(sample->values[i].amount >= 0);
	} else if (event->type == PC_EVENT_MAPPING) {
		require(mapping->start < mapping->end);
		checksum += hash_text(0, mapping->module ? mapping->module->path : NULL);
	} else if (event->type == PC_EVENT_PROCESS) {
		checksum += hash_text(0, ((const pc_process_event *)event)->name);
	} else if (event->type == PC_EVENT_THREAD) {
		checksum += hash_text(0, ((const pc_thread_event *)event)->name);
	}
}

static const pc_location *intern_location(pc_sink *sink, const pc_location *location)
{
	static const pc_location any = {sizeof any};
	return &any;
}

static uint32_t unwind(pc_sink *sink, pc_walk *walk)
{
	for (size_t i = 0; i < walk->memory_count; i++)
		checksum += hash_bytes(0, walk->memory[i].bytes, walk->memory[i].length);
	for (size_t i = 0; i < walk->captured_count; i++)
		checksum += hash_bytes(0, walk->captured[i].bytes, walk->captured[i].length);
	walk->frames[walk->frame_count++] = (pc_frame){PC_FRAME_INSTRUCTION, {walk->pc}};
	return walk->pc % 2 ? PC_WALK_STUCK : PC_WALK_COMPLETE;
}

static const pc_mapping *find_mapping(pc_sink *sink, uint64_t pid, uint64_t abs_addr)
{
	return NULL;
}

static void advance(pc_sink *sink, uint64_t time_ns)
{
}

pc_sink checking_sink = {sizeof(pc_sink), 0, emit, intern_location, unwind, find_mapping, advance};
