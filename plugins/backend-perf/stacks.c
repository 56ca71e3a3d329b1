#include "stacks.h"

#include "linux/proc.h"
#include "os/thread.h"
#include <sys/uio.h>

enum {
	MAX_STUCK_NAMES = 256,
	MAX_FRAME_SIZE = 1 << 20,
	SLEEPER_BLOCK_SIZE = 16 * 1024,
};

void stack_builder_init(struct stack_builder *builder, pc_sink *sink, const struct plan *plan,
                        const struct live_stacks *bpf)
{
	*builder = (struct stack_builder){sink, plan, bpf, mem_resize(NULL, PC_MAX_FRAMES, sizeof(pc_frame))};
}

void stack_builder_deinit(struct stack_builder *builder)
{
	free(builder->frames);
	vec_deinit(&builder->memory);
	vec_deinit(&builder->captured);
	text_table_deinit(&builder->stuck_names);
	vec_deinit(&builder->stuck_counts);
}

bool sample_user_position(const struct perfrec_sample *sample, uint64_t *sp, uint64_t *pc)
{
	// The places among the registers of perfrec_unwind_registers.
	size_t sp_index = HOST_ARCH == PC_ARCH_ARM64 ? 31 : HOST_ARCH == PC_ARCH_ARM ? 13 : 7;
	struct cursor registers = sample->registers;
	cursor_skip(&registers, sp_index * sizeof *sp);
	*sp = cursor_u64(&registers);
	cursor_skip(&registers, HOST_ARCH == PC_ARCH_ARM ? sizeof *sp : 0);
	*pc = cursor_u64(&registers);
	return !registers.failed;
}

static void take_chain(struct cursor chain, pc_walk *walk)
{
	unsigned mode = 0;
	for (struct cursor part; perfrec_next_chain_part(&chain, &mode, &part);) {
		if (mode == PERFREC_MODE_USER) {
			walk->chain = (const uint64_t *)(const void *)part.data + 1;
			walk->chain_count = part.size / sizeof(uint64_t) - 1;
		}
		while (mode == PERFREC_MODE_KERNEL && cursor_left(&part)) {
			uint64_t kind = walk->frame_count ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION;
			walk->frames[walk->frame_count++] = (pc_frame){kind, {cursor_u64(&part)}};
		}
	}
}

static void add_memory(struct stack_builder *builder, pc_memory memory)
{
	pc_memory *last = builder->memory.count ? vec_last(&builder->memory) : NULL;
	if (last && last->abs_addr + last->length == memory.abs_addr &&
	    last->bytes + last->length == memory.bytes)
		last->length += memory.length;
	else if (memory.length)
		vec_push(&builder->memory, memory);
}

static void add_live_stack(struct stack_builder *builder, struct live_stack live)
{
	const struct stack_copy *copy = live.copy;
	size_t page = 0;
	for (const struct copy_part *part = copy->parts; part < copy->parts + COPY_MAX_PARTS; part++) {
		if (!(copy->flags & COPY_HAS_HOLES)) {
			add_memory(builder, (pc_memory){part->abs_addr, part->length, live.ring + part->offset});
			continue;
		}
		for (uint64_t done = 0, length; done < part->length; done += length, page++) {
			length = MIN(COPY_PAGE_SIZE - (part->abs_addr + done) % COPY_PAGE_SIZE, part->length - done);
			if (!(copy->holes[page / 64] >> page % 64 & 1))
				add_memory(builder,
				           (pc_memory){part->abs_addr + done, length, live.ring + part->offset + done});
		}
	}
}

static void add_captured(struct stack_builder *builder, struct live_stack live, pc_walk *walk)
{
	struct cursor pieces =
		cursor_of((struct span){live.ring + live.copy->captured_offset, live.copy->captured_length});
	span_fetch_ahead((struct span){pieces.data, pieces.size});
	vec_reserve(&builder->captured, pieces.size / sizeof(uint64_t));
	pc_memory *next = builder->captured.items;
	while (cursor_left(&pieces)) {
		uint64_t header = cursor_u64(&pieces), length = PC_PIECE_LENGTH(header);
		const uint8_t *bytes = cursor_span(&pieces, ALIGN_UP(length, 8)).data;
		if (!pieces.failed)
			*next++ = (pc_memory){PC_PIECE_ADDRESS(header), length, bytes};
	}
	walk->captured = builder->captured.items;
	walk->captured_count = (uint64_t)(next - builder->captured.items);
}

void stack_builder_count_stuck(struct stack_builder *builder, const pc_walk *walk)
{
	const pc_mapping *mapping = builder->sink->find_mapping(builder->sink, walk->pid, walk->pc);
	const pc_module *module = mapping ? mapping->module : NULL;
	const char *name = "unmapped memory";
	if (module && module->kind == PC_MODULE_JIT)
		name = "generated code";
	else if (module && module->path && builder->stuck_counts.count < MAX_STUCK_NAMES)
		name = text_file_name(module->path);
	else if (mapping)
		name = "other code";
	uint32_t row = text_table_add(&builder->stuck_names, name);
	vec_resize(&builder->stuck_counts, builder->stuck_names.texts.count);
	builder->stuck_counts.items[row]++;
	builder->counts.cuts[CUT_IN_CODE]++;
}

// A pc_walk.read that reads nothing, as the thread has run on since the sample.
static bool note_missed(void *context, uint64_t abs_addr, void *bytes, size_t length)
{
	((struct stack_builder *)context)->missed_addr = abs_addr;
	return false;
}

static bool has_signal_frame(const pc_walk *walk, uint32_t first_user_frame)
{
	for (uint32_t i = first_user_frame + 1; i < walk->frame_count; i++)
		if (walk->frames[i].kind == PC_FRAME_INSTRUCTION)
			return true;
	return false;
}

static bool is_in_own_parts(const struct stack_copy *copy, uint64_t abs_addr)
{
	for (const struct copy_part *part = copy->parts; part < copy->parts + COPY_OWN_PARTS; part++)
		if (part->abs_addr && abs_addr - part->abs_addr < part->length)
			return true;
	return false;
}

static enum cut cause_of(const struct stack_builder *builder, const struct raw_stack *stack, uint32_t result)
{
	const struct stack_copy *copy = stack->live.copy;
	uint64_t missed_addr = builder->missed_addr, sp, pc;
	if (result != PC_WALK_NO_MEMORY)
		return result == PC_WALK_FULL ? CUT_BY_LIMIT : CUT_IN_CODE;
	if (builder->plan->stack_copy) {
		sample_user_position(&stack->sample, &sp, &pc);
		bool is_far = missed_addr + COPY_PAGE_SIZE - sp > stack->sample.stack.size + MAX_FRAME_SIZE;
		return missed_addr && is_far ? CUT_AT_SWITCH : CUT_BY_COPY;
	}
	if (!copy || copy->flags & COPY_NO_ROOM)
		return CUT_BY_ROOM;
	if (copy->flags & COPY_CUT)
		return CUT_BY_LIMIT;
	return !missed_addr || is_in_own_parts(copy, missed_addr) ? CUT_UNREADABLE : CUT_AT_SWITCH;
}

static pc_walk new_walk(const struct stack_builder *builder)
{
	// One frame is left over for the leaf that a wait may get.
	return (pc_walk){.size = sizeof(pc_walk),
	                 .frames = builder->frames,
	                 .frame_capacity = PC_MAX_FRAMES - 1,
	                 .flags = builder->plan->uses[ROLE_WAKES] ? PC_WALK_WAKES_TOO : 0};
}

static void finish(const pc_walk *walk, uint32_t result, pc_sample_event *event)
{
	event->frames = walk->frames;
	event->frame_count = walk->frame_count;
	event->flags |= result == PC_WALK_COMPLETE ? 0 : PC_SAMPLE_TRUNCATED;
}

void stack_builder_walk(struct stack_builder *builder, const struct raw_stack *stack, pc_sample_event *event)
{
	const struct perfrec_sample *sample = &stack->sample;
	pc_walk walk = new_walk(builder);
	take_chain(sample->chain, &walk);
	builder->counts.walks++;
	// io_uring's workers have registers that say 0.
	if (stack->kernel_only || !perfrec_start_walk(sample, stack->layout, HOST_ARCH, &walk) ||
	    (walk.frame_count && !walk.pc)) {
		finish(&walk, PC_WALK_COMPLETE, event);
		return;
	}
	unsigned sp = perfrec_stack_register(walk.arch);
	uint64_t first_sp = walk.registers[sp];
	builder->memory.count = 0;
	add_memory(builder, (pc_memory){first_sp, sample->stack.size, sample->stack.data});
	if (stack->live.copy) {
		add_live_stack(builder, stack->live);
		add_captured(builder, stack->live, &walk);
		walk.thread_pointer = stack->live.copy->thread_pointer;
	}
	walk.tid = sample->origin.tid;
	walk.woken_tid = stack->woken_tid;
	walk.time_ns = sample->origin.time_ns;
	builder->missed_addr = 0;
	walk.read = note_missed;
	walk.read_context = builder;
	uint32_t first_user_frame = walk.frame_count;
	walk.memory = builder->memory.items;
	walk.memory_count = builder->memory.count;
	uint32_t result = builder->sink->unwind(builder->sink, &walk);
	finish(&walk, result, event);

	builder->counts.beyond_copy += builder->missed_addr != 0;
	if (result == PC_WALK_COMPLETE) {
		builder->counts.large += walk.registers[sp] - first_sp > builder->plan->small_stack_copy;
		return;
	}
	enum cut cause = cause_of(builder, stack, result);
	if (cause == CUT_AT_SWITCH && has_signal_frame(&walk, first_user_frame))
		cause = CUT_AT_SIGNAL;
	uint8_t byte;
	if ((cause == CUT_AT_SWITCH || cause == CUT_AT_SIGNAL) && builder->bpf &&
	    proc_read_memory(sample->origin.pid, builder->missed_addr, &byte, sizeof byte))
		builder->counts.other_stacks +=
			live_stacks_copy_too(builder->bpf, sample->origin.tid, builder->missed_addr);
	if (cause == CUT_IN_CODE)
		stack_builder_count_stuck(builder, &walk);
	else
		builder->counts.cuts[cause]++;
}

struct sleeper {
	uint32_t tid;
	uint64_t abs_addr;
	size_t length;
	uint8_t block[SLEEPER_BLOCK_SIZE];
};

static void load_block(struct sleeper *sleeper, uint64_t abs_addr)
{
	struct iovec ours = {sleeper->block, sizeof sleeper->block};
	struct iovec theirs = {(void *)(uintptr_t)abs_addr, sizeof sleeper->block}; // NOLINT: not our address
	ssize_t length = process_vm_readv((pid_t)sleeper->tid, &ours, 1, &theirs, 1, 0);
	sleeper->abs_addr = abs_addr;
	sleeper->length = length > 0 ? (size_t)length : 0;
}

static bool read_sleeper(void *context, uint64_t abs_addr, void *bytes, size_t length)
{
	struct sleeper *sleeper = context;
	struct span part =
		span_slice((struct span){sleeper->block, sleeper->length}, abs_addr - sleeper->abs_addr, length);
	if (!part.data) {
		load_block(sleeper, abs_addr);
		part = span_slice((struct span){sleeper->block, sleeper->length}, 0, length);
	}
	copy_bytes(bytes, part.data, part.size);
	return part.data;
}

// The file ends in the stack pointer and the pc, unless it says "running".
static bool read_sleeper_position(uint32_t pid, uint32_t tid, uint64_t *sp, uint64_t *pc, bool *has_woken)
{
	SCOPED(buffer) line = {0};
	proc_read(&line, "/proc/%u/task/%u/syscall", pid, tid);
	*has_woken = text_starts_with(buffer_text(&line), "running");
	*sp = *pc = 0;
	for (const char *at = buffer_text(&line); (at = strchr(at, ' '));) {
		*sp = *pc;
		at++;
		text_read_number(&at, 16, pc);
	}
	return *sp && *pc;
}

// Lines such as "[<0>] pipe_read+0x2d5/0x410", which only root may read. They have names but no addresses.
static void add_sleeper_kernel_frames(const struct stack_builder *builder, uint32_t pid, uint32_t tid,
                                      pc_walk *walk)
{
	SCOPED(buffer) lines = {0};
	proc_read(&lines, "/proc/%u/task/%u/stack", pid, tid);
	for (char *rest = lines.data, *line;
	     (line = strsep(&rest, "\n")) && walk->frame_count < walk->frame_capacity;) {
		strsep(&line, " ");
		if (line)
			walk->frames[walk->frame_count++] =
				pc_named_frame(builder->sink, strsep(&line, "+"), PC_CATEGORY_KERNEL);
	}
}

bool stack_builder_walk_sleeper(struct stack_builder *builder, uint32_t pid, uint32_t tid,
                                pc_sample_event *event)
{
	pc_walk walk = new_walk(builder);
	uint64_t sp;
	bool has_woken;
	if (!read_sleeper_position(pid, tid, &sp, &walk.pc, &has_woken))
		return has_woken;
	walk.arch = HOST_ARCH;
	const pc_mapping *mapping = builder->sink->find_mapping(builder->sink, pid, walk.pc);
	if (mapping && mapping->module && text_equal(mapping->module->arch, "x86"))
		walk.arch = PC_ARCH_X86;
	if (mapping && mapping->module && text_equal(mapping->module->arch, "arm"))
		walk.arch = PC_ARCH_ARM;
	if (builder->plan->sees_kernel)
		add_sleeper_kernel_frames(builder, pid, tid, &walk);
	struct sleeper sleeper;
	sleeper.tid = tid;
	load_block(&sleeper, sp);
	walk.flags |= PC_WALK_THREAD_STILL;
	walk.pid = pid;
	walk.tid = tid;
	walk.time_ns = clock_now_ns();
	walk.registers[perfrec_stack_register(walk.arch)] = sp;
	walk.known = UINT64_C(1) << perfrec_stack_register(walk.arch);
	walk.read = read_sleeper;
	walk.read_context = &sleeper;
	finish(&walk, builder->sink->unwind(builder->sink, &walk), event);
	return true;
}
