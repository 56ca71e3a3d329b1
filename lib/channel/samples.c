// From the body of a message to a sample's frames.
#include "base/cursor.h"
#include "channel/receiver.h"

#ifdef __aarch64__
#define OWN_ARCH PC_ARCH_ARM64
#else
#define OWN_ARCH PC_ARCH_X86_64
#endif

static bool read_stack(struct receiver *receiver, struct span body, pc_walk *walk)
{
	struct cursor cursor = cursor_of(body);
	walk->pc = cursor_u64(&cursor);
	walk->thread_pointer = cursor_u64(&cursor);
	walk->known = cursor_u32(&cursor);
	cursor_seek(&cursor, offsetof(struct stack_head, registers));
	for (size_t i = 0; i < PC_REGISTER_COUNT; i++)
		walk->registers[i] = cursor_u64(&cursor);
	cursor_seek(&cursor, sizeof(struct stack_head));
	receiver->stacks.count = receiver->captured.count = 0;
	while (cursor_left(&cursor)) {
		uint64_t abs_addr = cursor_u64(&cursor), size = cursor_u32(&cursor);
		bool is_stack = cursor_u32(&cursor);
		pc_memory piece = {abs_addr, size, cursor_span(&cursor, size).data};
		if (abs_addr + size < abs_addr)
			return false;
		if (is_stack)
			vec_push(&receiver->stacks, piece);
		else
			vec_push(&receiver->captured, piece);
	}
	walk->memory = receiver->stacks.items;
	walk->memory_count = MIN(receiver->stacks.count, 2);
	walk->captured = receiver->captured.items;
	walk->captured_count = receiver->captured.count;
	return !cursor.failed;
}

// The library sees new libraries by itself, but not code that the program maps or generates. Some walks are
// always stuck, so each search that finds nothing doubles the wait.
static bool find_more_code(struct receiver *receiver, struct sender *sender)
{
	if (receiver->time_ns < sender->maps_due_ns)
		return false;
	mailbox_of(receiver->channel.memory, sender->number)->maps_request++;
	bool has_more = regions_fill_gaps(&sender->regions, receiver->time_ns, receiver->files, receiver->sink);
	sender->maps_patience_ns =
		has_more ? 0 : MIN(MAX(2 * sender->maps_patience_ns, 2 * NS_PER_MS), NS_PER_SECOND);
	sender->maps_due_ns = receiver->round_ns + sender->maps_patience_ns;
	return has_more;
}

static const pc_module *module_at(pc_sink *sink, uint64_t pid, uint64_t abs_addr)
{
	const pc_mapping *mapping = sink->find_mapping(sink, pid, abs_addr);
	return mapping ? mapping->module : NULL;
}

static void hide_library(pc_sink *sink, pc_sample_event *sample, uint64_t library_addr)
{
	const pc_module *library = module_at(sink, sample->pid, library_addr);
	while (sample->frame_count && sample->frames->kind != PC_FRAME_LOCATION &&
	       module_at(sink, sample->pid, sample->frames->abs_addr) == library) {
		sample->frames++;
		sample->frame_count--;
	}
}

pc_sample_event receiver_sample(struct receiver *receiver, struct sender *sender,
                                const struct message *message, struct span body)
{
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, message->time_ns),
	                          .pid = sender->pid, .tid = sender_tid(sender, message),
	                          .frames = receiver->frames};
	pc_walk walk = {sizeof walk,
	                OWN_ARCH,
	                sender->pid,
	                .frames = receiver->frames,
	                .frame_capacity = PC_MAX_FRAMES,
	                .tid = sample.tid,
	                .time_ns = message->time_ns};
	if (!read_stack(receiver, body, &walk))
		return sample;
	const pc_walk start = walk;
	uint32_t result = receiver->sink->unwind(receiver->sink, &walk);
	if (result == PC_WALK_STUCK && find_more_code(receiver, sender)) {
		walk = start;
		result = receiver->sink->unwind(receiver->sink, &walk);
	}
	sample.frame_count = walk.frame_count;
	sample.flags = result == PC_WALK_COMPLETE ? 0 : PC_SAMPLE_TRUNCATED;
	if (receiver->hides_library)
		hide_library(receiver->sink, &sample, start.pc);
	return sample;
}
