#include "ruby.h"

#include "base/text.h"
#include "runtime/planner.h"

// An environment has its flags at its own address, and two words below that its method.
#define ENVIRONMENT_METHOD ((uint64_t)-16)
#define ENVIRONMENT_EXTENT ((struct extent){ENVIRONMENT_METHOD, 8})
#define NO_BLOCK UINT64_MAX // in a thread that has not used the library
#define CONTEXT_EXTENT ((struct extent){0, CONTEXT_FRAME + 8})
#define FRAME_EXTENT ((struct extent){0, FRAME_ENVIRONMENT + 8})

enum {
	KIND_MASK = 0x7fff0001,
	KIND_METHOD = 0x11110001,
	KIND_C_METHOD = 0x55550001,
	KIND_DUMMY = 0x79990001,
	FLAG_FINISH = 0x20,
	FLAG_IN_C = 0x80,
	DURING_GC = 1 << 5,
	MAX_STACK_WORDS = 1 << 28,
};

static const struct ruby_layout layouts[] = {
	{"3.1.", 64, 120, 169, .is_oldest = true},
	{"3.2.", 64, 112, 169},
	{"3.3.", 56, 112, 169, 152},
	{"3.4.", 56, 112, 170, 152},
	{"4.0.", 56, 112, 171, 152},
};

static bool find_layout(struct ruby *ruby)
{
	const pc_runtime_process *process = ruby->process;
	SCOPED(buffer) version = {0};
	if (!target_text(process, process->find_symbol(process, "ruby_version", NULL), 16, &version))
		return false;
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (text_starts_with(buffer_text(&version), layouts[i].version))
			ruby->layout = &layouts[i];
	if (!ruby->layout)
		target_note(process, "Ruby frames are missing, since profcore reads Ruby 3.1 to 4.0, and this is %s",
		            buffer_text(&version));
	return ruby->layout;
}

// A thread's execution context holds its frames, and its thread points back to it.
static bool is_context(const void *self, uint64_t context)
{
	const pc_runtime_process *process = self;
	struct record fields, thread;
	if (!record_read_now(&fields, process, context, (struct extent){0, CONTEXT_THREAD + 8}))
		return false;
	uint64_t word_count = record_word(&fields, CONTEXT_STACK_WORDS);
	return word_count < MAX_STACK_WORDS &&
	       record_word(&fields, CONTEXT_FRAME) - record_word(&fields, CONTEXT_STACK) < word_count * 8 &&
	       record_read_now(&thread, process, record_word(&fields, CONTEXT_THREAD), EXTENT_AROUND(40, 48)) &&
	       (record_word(&thread, 40) == context || record_word(&thread, 48) == context);
}

// A library that was opened later, as by a server's plugin, has each thread's variables in a block apart.
// The C library keeps a table of such blocks, whose address is at the thread pointer.
static uint64_t find_context_in_blocks(struct ruby *ruby, uint64_t thread_pointer)
{
	enum {
		TABLE_REACH = 1024,
		BLOCK_WORDS = 32
	};
	const pc_runtime_process *process = ruby->process;
	uint64_t *path = ruby->context_path;
	ruby->context_path_length = 3;
	path[0] = process->arch == PC_ARCH_ARM64 ? 0 : 8;
	uint64_t table = target_word(process, thread_pointer + path[0]), block[BLOCK_WORDS];
	for (path[1] = 8; table && path[1] < TABLE_REACH; path[1] += 8) {
		uint64_t address = target_word(process, table + path[1]);
		if (!address || !process->read(process, address, block, sizeof block))
			continue;
		for (path[2] = 0; path[2] < sizeof block; path[2] += 8)
			if (is_context(process, block[path[2] / 8]))
				return block[path[2] / 8];
	}
	return 0;
}

static uint64_t find_context(struct ruby *ruby, uint64_t thread_pointer)
{
	const pc_runtime_process *process = ruby->process;
	ruby->context_path_length = 1;
	ruby->context_path[0] = (uint64_t)find_thread_slot(process, thread_pointer, is_context, process);
	return ruby->context_path[0] ? target_word(process, thread_pointer + ruby->context_path[0])
	                             : find_context_in_blocks(ruby, thread_pointer);
}

// Its place changes even with patch releases, so it is taken from the x86-64 code of the function that
// reads it: mov OFFSET(%rax),%rax; movzbl OFFSET(%rax),%eax; shr $5,%al.
static uint64_t find_collector_flags(const struct ruby *ruby, uint64_t context)
{
	enum {
		THREAD_MACHINE = 32,
		PATTERN_SIZE = 14
	};
	const pc_runtime_process *process = ruby->process;
	uint8_t code[48];
	if (!process->read(process, process->find_symbol(process, "rb_during_gc", NULL), code, sizeof code))
		return 0;
	for (const uint8_t *at = code; at + PATTERN_SIZE <= code + sizeof code; at++) {
		if (memcmp(at, "\x48\x8b\x80", 3) != 0 || memcmp(at + 7, "\x0f\xb6\x40", 3) != 0 ||
		    memcmp(at + 11, "\xc0\xe8\x05", 3) != 0)
			continue;
		uint64_t machine =
			target_word(process, target_word(process, context + CONTEXT_THREAD) + THREAD_MACHINE);
		uint64_t heap = target_word(process, machine + field_of((struct span){at, PATTERN_SIZE}, 3, 4));
		return heap ? heap + at[10] : 0;
	}
	return 0;
}

enum {
	FRAME = PLAN_FIRST_VARIABLE,
	STACK_END,
	SEQUENCE,
	OBJECT,
	KIND,
};

enum {
	AT_FRAME = PLAN_FIRST_LABEL,
	AT_METHOD,
	AT_MATCH_HOLDER,
};

static bool write_plan(const struct ruby *ruby, pc_capture_plan *plan)
{
	struct planner planner = plan_begin(plan), *p = &planner;
	plan_set(p, OBJECT, PLAN_ZERO, ruby->collector_flags);
	plan_copy(p, OBJECT, 0, 1, PLAN_NEXT_STEP);
	for (size_t i = 0; i < ruby->context_path_length; i++)
		plan_follow(p, OBJECT, i ? OBJECT : PLAN_THREAD_POINTER, ruby->context_path[i], PLAN_END);
	plan_copy(p, OBJECT, 0, extent_size(CONTEXT_EXTENT), PLAN_END);
	plan_take(p, FRAME, CONTEXT_FRAME);
	plan_take(p, STACK_END, CONTEXT_STACK);
	plan_take(p, OBJECT, CONTEXT_STACK_WORDS);
	plan_add_many(p, STACK_END, OBJECT, 8);

	plan_label(p, AT_FRAME);
	plan_if_below(p, STACK_END, FRAME, 1, PLAN_END);
	plan_copy(p, FRAME, 0, extent_size(FRAME_EXTENT), PLAN_END);
	plan_set(p, FRAME, FRAME, ruby->layout->frame_size);
	plan_take(p, SEQUENCE, FRAME_SEQUENCE);
	plan_take(p, OBJECT, FRAME_ENVIRONMENT);
	plan_copy(p, OBJECT, ENVIRONMENT_METHOD, extent_size(ENVIRONMENT_EXTENT), AT_FRAME);
	plan_take_bits(p, KIND, -ENVIRONMENT_METHOD, KIND_MASK);
	plan_take(p, OBJECT, 0);
	plan_if_equal(p, KIND, PLAN_ZERO, KIND_C_METHOD, AT_METHOD);
	plan_follow(p, SEQUENCE, SEQUENCE, SEQUENCE_BODY, AT_FRAME);
	plan_copy(p, SEQUENCE, 0, BODY_EXTENT, AT_FRAME);
	plan_if_equal(p, KIND, PLAN_ZERO, KIND_METHOD, AT_METHOD);
	plan_go_to(p, AT_FRAME);

	plan_label(p, AT_METHOD);
	plan_copy(p, OBJECT, 0, METHOD_EXTENT, AT_FRAME);
	plan_take_bits(p, KIND, 0, INTERNAL_TYPE_MASK);
	plan_if_equal(p, KIND, PLAN_ZERO, TYPE_MATCH_HOLDER, AT_MATCH_HOLDER);
	plan_go_to(p, AT_FRAME);

	plan_label(p, AT_MATCH_HOLDER);
	plan_take(p, OBJECT, MATCH_HOLDER_METHOD);
	plan_copy(p, OBJECT, 0, METHOD_EXTENT, AT_FRAME);
	plan_go_to(p, AT_FRAME);
	return plan_finish(p);
}

bool ruby_plan_capture(void *self, uint64_t thread_pointer, pc_capture_plan *plan)
{
	struct ruby *ruby = self;
	uint64_t context = find_layout(ruby) ? find_context(ruby, thread_pointer) : 0;
	if (!context)
		return false;
	ruby->collector_flags = find_collector_flags(ruby, context);
	return write_plan(ruby, plan);
}

// The flag is the whole process's. While it is set, only the collecting thread runs the interpreter's code.
static bool is_collecting(const struct ruby *ruby, const pc_walk *walk)
{
	uint8_t flags;
	return ruby->collector_flags &&
	       ruby->process->read_sampled(ruby->process, ruby->collector_flags, &flags, 1) &&
	       (flags & DURING_GC) && interpreter_code_role(&ruby->code, walk->pc) == PC_CODE_INTERNAL;
}

static uint32_t add_frame(struct ruby *ruby, uint64_t address, pc_script_stack *stack)
{
	struct record frame, environment;
	if (!record_read_sampled(&frame, ruby->process, address, FRAME_EXTENT) ||
	    !record_read_sampled(&environment, ruby->process, record_word(&frame, FRAME_ENVIRONMENT),
	                         ENVIRONMENT_EXTENT))
		return PC_WALK_NO_MEMORY;
	uint64_t flags = record_word(&environment, 0), kind = flags & KIND_MASK;
	uint64_t method_entry = record_word(&environment, ENVIRONMENT_METHOD);
	const pc_location *location = NULL;
	if (kind == KIND_C_METHOD)
		location = ruby_locate_method(ruby, method_entry);
	else if (kind != KIND_DUMMY && !(flags & FLAG_IN_C))
		location = ruby_locate_code(ruby, record_word(&frame, FRAME_SEQUENCE), record_word(&frame, FRAME_PC),
		                            kind == KIND_METHOD ? method_entry : 0);
	return !location || script_push(stack, location, flags & FLAG_FINISH) ? PC_WALK_COMPLETE : PC_WALK_FULL;
}

uint32_t ruby_read_frames(void *self, const pc_walk *walk, pc_script_stack *stack)
{
	struct ruby *ruby = self;
	const pc_runtime_process *process = ruby->process;
	uint64_t address = walk->thread_pointer;
	struct record context;
	for (size_t i = 0; i < ruby->context_path_length; i++) {
		if (i && (!address || address == NO_BLOCK))
			return PC_WALK_COMPLETE;
		if (!process->read_sampled(process, address + ruby->context_path[i], &address, sizeof address))
			return PC_WALK_NO_MEMORY;
	}
	if (!record_read_sampled(&context, process, address, CONTEXT_EXTENT))
		return address ? PC_WALK_NO_MEMORY : PC_WALK_COMPLETE;
	if (is_collecting(ruby, walk))
		script_push_collector(stack, &ruby->locations, PC_LANGUAGE_RUBY);
	uint64_t end = record_word(&context, CONTEXT_STACK) + record_word(&context, CONTEXT_STACK_WORDS) * 8;
	uint32_t result = PC_WALK_COMPLETE, count = 0;
	for (address = record_word(&context, CONTEXT_FRAME);
	     address && address < end && result == PC_WALK_COMPLETE; address += ruby->layout->frame_size)
		result = count++ < stack->frame_capacity ? add_frame(ruby, address, stack) : PC_WALK_FULL;
	return result;
}
