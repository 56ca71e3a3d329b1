#include "goroutines.h"

#include "base/cursor.h"
#include "base/words.h"
#include "linux/proc.h"
#include <sys/uio.h>

enum {
	STATUS_SCAN_FLAG = 0x1000,
	GS_PER_READ = 256,
	MOST_STACK_BYTES = 1 << 20,
	MOST_FRAMES = 4096,
	MOST_TRIES = 4,
};

void goroutine_reader_deinit(struct goroutine_reader *reader)
{
	vec_deinit(&reader->addresses);
	vec_deinit(&reader->all);
	vec_deinit(&reader->bytes);
	vec_deinit(&reader->frames);
}

static uint64_t number_at(struct span bytes, uint64_t offset, size_t size)
{
	struct cursor cursor = cursor_at(bytes, offset);
	return cursor_uint(&cursor, size);
}

static struct goroutine parse_g(const struct go_layout *layout, const uint8_t *bytes)
{
	struct span g = {bytes, layout->used_size};
	const uint32_t *at = layout->offsets;
	uint32_t status = (uint32_t)number_at(g, at[G_STATUS], 4) & ~(uint32_t)STATUS_SCAN_FLAG;
	return (struct goroutine){
		.id = number_at(g, at[G_ID], 8),
		.start_pc = number_at(g, at[G_START_PC], 8),
		.pc = number_at(g, at[status == STATUS_SYSCALL ? G_SYSCALL_PC : G_PC], 8),
		.sp = number_at(g, at[status == STATUS_SYSCALL ? G_SYSCALL_SP : G_SP], 8),
		.link = number_at(g, at[G_LINK], 8),
		.frame_pointer = number_at(g, at[G_FRAME_POINTER], 8),
		.stack_top = number_at(g, at[G_STACK] + 8, 8),
		.status = status,
		.wait_reason = (uint16_t)number_at(g, at[G_WAIT_REASON], 1),
		.run_count = (uint16_t)number_at(g, at[G_RUN_COUNT], 1),
	};
}

static struct iovec remote(uint64_t abs_addr, size_t length)
{
	return (struct iovec){(void *)(uintptr_t)abs_addr, length}; // NOLINT(performance-no-int-to-ptr)
}

// Reads the parts, in their order, into reader->bytes.
static bool gather(struct goroutine_reader *reader, uint32_t pid, const struct iovec *parts, size_t count)
{
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += parts[i].iov_len;
	vec_reserve(&reader->bytes, size);
	return process_vm_readv((pid_t)pid, &(struct iovec){reader->bytes.items, size}, 1, parts, count, 0) ==
	       (ssize_t)size;
}

// The list moves when it grows, so its place must be the same afterwards.
static bool read_addresses(struct goroutine_reader *reader, const struct go_process *process)
{
	uint64_t list[2], place_after; // its place and its length
	if (!proc_read_memory(process->pid, process->layout.all_gs, list, sizeof list) ||
	    list[1] > MOST_GOROUTINES)
		return false;
	vec_resize(&reader->addresses, list[1]);
	return proc_read_memory(process->pid, list[0], reader->addresses.items, list[1] * 8) &&
	       proc_read_memory(process->pid, process->layout.all_gs, &place_after, 8) && place_after == list[0];
}

static bool read_all(struct goroutine_reader *reader, const struct go_process *process)
{
	if (!read_addresses(reader, process))
		return false;
	size_t size = process->layout.used_size;
	// The length is raised before the new entry is written.
	while (reader->addresses.count && !*vec_last(&reader->addresses))
		reader->addresses.count--;
	for (reader->all.count = 0; reader->all.count < reader->addresses.count;) {
		struct iovec parts[GS_PER_READ];
		size_t count = MIN(reader->addresses.count - reader->all.count, GS_PER_READ);
		for (size_t i = 0; i < count; i++)
			parts[i] = remote(reader->addresses.items[reader->all.count + i], size);
		if (!gather(reader, process->pid, parts, count))
			return false;
		for (size_t i = 0; i < count; i++)
			vec_push(&reader->all, parse_g(&process->layout, reader->bytes.items + i * size));
	}
	return true;
}

bool goroutines_read(struct goroutine_reader *reader, const struct go_process *process)
{
	for (int try = 0; try < MOST_TRIES; try++)
		if (read_all(reader, process))
			return true;
	return false;
}

static bool has_saved_registers(const struct goroutine *goroutine)
{
	uint32_t status = goroutine->status;
	return (status == STATUS_RUNNABLE || status == STATUS_SYSCALL || status == STATUS_WAITING ||
	        status == STATUS_PREEMPTED || status == STATUS_LEAKED) &&
	       goroutine->sp && goroutine->sp < goroutine->stack_top;
}

static void walk_stack(struct goroutine_reader *reader, const struct goroutine *goroutine,
                       const pc_memory *stack, pc_sink *sink, pc_sample_event *sample)
{
	vec_reserve(&reader->frames, MOST_FRAMES);
	pc_walk walk = {sizeof walk,
	                OUR_ARCH,
	                sample->pid,
	                goroutine->pc,
	                .memory = stack,
	                .memory_count = 1,
	                .frames = reader->frames.items,
	                .frame_capacity = MOST_FRAMES};
	bool is_arm = walk.arch == PC_ARCH_ARM64;
	unsigned sp = is_arm ? PC_ARM64_SP : PC_X86_64_RSP, fp = is_arm ? PC_ARM64_FP : PC_X86_64_RBP;
	walk.registers[sp] = goroutine->sp;
	walk.registers[fp] = goroutine->frame_pointer;
	walk.registers[PC_ARM64_LR] = goroutine->link;
	walk.known = UINT64_C(1) << sp;
	if (goroutine->status != STATUS_SYSCALL)
		walk.known |= UINT64_C(1) << fp | (uint64_t)(is_arm && goroutine->link) << PC_ARM64_LR;
	sample->flags = sink->unwind(sink, &walk) == PC_WALK_COMPLETE ? 0 : PC_SAMPLE_TRUNCATED;
	// Unless it has yet to start, it stopped by calling the scheduler.
	if (walk.frame_count && walk.frames[0].kind == PC_FRAME_INSTRUCTION &&
	    goroutine->pc != goroutine->start_pc)
		walk.frames[0].kind = PC_FRAME_RETURN;
	sample->frames = walk.frames;
	sample->frame_count = walk.frame_count;
}

bool goroutine_unwind(struct goroutine_reader *reader, const struct go_process *process, size_t index,
                      pc_sink *sink, pc_sample_event *sample)
{
	struct goroutine *goroutine = &reader->all.items[index];
	for (int try = 0; try < MOST_TRIES && has_saved_registers(goroutine); try++) {
		struct goroutine before = *goroutine;
		size_t size = MIN(before.stack_top - before.sp, MOST_STACK_BYTES);
		struct iovec parts[] = {remote(before.sp, size),
		                        remote(reader->addresses.items[index], process->layout.used_size)};
		if (!gather(reader, process->pid, parts, COUNT_OF(parts)))
			return false;
		*goroutine = parse_g(&process->layout, reader->bytes.items + size);
		if (!memcmp(goroutine, &before, sizeof before)) {
			walk_stack(reader, goroutine, &(pc_memory){before.sp, size, reader->bytes.items}, sink, sample);
			return true;
		}
	}
	return false;
}

const char *goroutine_state(const struct goroutine *goroutine, struct go_process *process)
{
	switch (goroutine->status) {
	case STATUS_RUNNABLE:
	case STATUS_PREEMPTED:
		return "runnable";
	case STATUS_RUNNING:
	case STATUS_COPYING_STACK:
		return "running";
	case STATUS_SYSCALL:
		return "syscall";
	case STATUS_WAITING:
	case STATUS_LEAKED:
		return go_process_reason(process, (uint8_t)goroutine->wait_reason);
	default:
		return NULL;
	}
}

bool goroutine_is_runtimes(const struct goroutine *goroutine, struct go_process *process)
{
	const char *name = text_after(go_process_function(process, goroutine->start_pc), "runtime.");
	if (!name || words_contain("main corostart", name))
		return false;
	// These run the program's finalizers, when there are any.
	const char *state = goroutine_state(goroutine, process);
	return !words_contain("runfinq runFinalizers runCleanups", name) || text_equal(state, "finalizer wait") ||
	       text_equal(state, "cleanup wait");
}
