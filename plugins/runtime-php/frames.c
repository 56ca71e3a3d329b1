#include "php.h"

#include "runtime/planner.h"

enum {
	FRAME_INSTRUCTION = 0,
	FRAME_FUNCTION = 24,
	FRAME_THIS = 32,
	FRAME_FLAGS = 40, // whose first byte is the type of $this
	FRAME_PREVIOUS = 48,
	FLAG_TOP = 1 << 17,
	FUNCTION_KIND = 0,
	FUNCTION_NAME = 8,
	FUNCTION_CLASS = 16,
	KIND_BUILT_IN = 1,
	CLASS_NAME = 8,
	INSTRUCTION_LINE = 24,
	STRING_TYPE = 4,
	STRING_HASH = 8,
	STRING_LENGTH = 16,
	STRING_TEXT = 24,
	TYPE_STRING = 6,
	TYPE_OBJECT = 8,
	GENERATOR_FRAME = 56,
	GENERATOR_DELEGATE = 152, // what it yields from
	GENERATOR_SIZE = 256,     // at most
	MAX_TEXT_LENGTH = 4096,
	TABLE_BUCKETS = 16,
	MODULE_API = 4,
	BLOCK_TABLE = 0,
};

#define FRAME_EXTENT ((struct extent){0, FRAME_PREVIOUS + 8})
#define GENERATOR_EXTENT ((struct extent){GENERATOR_FRAME, GENERATOR_DELEGATE + 8})

static const struct php_layout layouts[] = {
	{20200930, 488, 144}, // 8.0
	{20210902, 488, 144}, {20220829, 488, 152}, {20230831, 488, 144},
	{20240924, 488, 168}, {20250925, 512, 168}, // 8.5
};

// The first of the loaded modules says which version it was built for.
static bool find_layout(struct php *php)
{
	const pc_runtime_process *process = php->process;
	uint64_t buckets =
		target_word(process, process->find_symbol(process, "module_registry", NULL) + TABLE_BUCKETS);
	uint64_t api = target_number(process, target_word(process, buckets) + MODULE_API, sizeof(uint32_t));
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].module_api == api)
			php->layout = &layouts[i];
	if (api / 1000000 == 20 && !php->layout)
		target_note(process, "PHP frames are missing, since profcore reads only PHP 8.0 to 8.5");
	return php->layout;
}

// A thread's block starts with a table of its parts (TSRM/TSRM.c).
static bool is_thread_block(const void *context, uint64_t block)
{
	const struct php *php = context;
	const pc_runtime_process *process = php->process;
	uint64_t id = target_number(process, process->find_symbol(process, "executor_globals_id", NULL), 4);
	uint64_t table = target_word(process, block + BLOCK_TABLE);
	return table && target_word(process, table + (id - 1) * 8) == block + php->globals;
}

static bool find_globals(struct php *php, uint64_t thread_pointer)
{
	const pc_runtime_process *process = php->process;
	php->block_slot = 0;
	if ((php->globals = process->find_symbol(process, "executor_globals", NULL)))
		return true;
	php->globals = target_word(process, process->find_symbol(process, "executor_globals_offset", NULL));
	php->block_slot = php->globals ? find_thread_slot(process, thread_pointer, is_thread_block, php) : 0;
	return php->block_slot;
}

// Gives 0 if the thread runs no PHP.
static bool read_current_frame(const struct php *php, const pc_walk *walk, uint64_t *frame)
{
	const pc_runtime_process *process = php->process;
	uint64_t block = 0;
	*frame = 0;
	if (php->block_slot && !process->read_sampled(process, walk->thread_pointer + (uint64_t)php->block_slot,
	                                              &block, sizeof block))
		return false;
	// Where the frames are the process's, other threads belong to extensions.
	if (php->block_slot ? !block : walk->tid != walk->pid)
		return true;
	return process->read_sampled(process, block + php->globals + php->layout->current_frame, frame,
	                             sizeof *frame);
}

static struct extent function_extent(const struct php *php)
{
	return (struct extent){0, php->layout->function_file + 16};
}

enum {
	FRAME = PLAN_FIRST_VARIABLE,
	OBJECT,
	NAME,
	KIND,
	GENERATOR,
};

enum {
	AT_FRAME = PLAN_FIRST_LABEL,
	AT_FUNCTION,
	AT_STAND_IN,
	AT_GENERATOR,
	AT_CALLER,
};

bool php_plan_capture(void *self, uint64_t thread_pointer, pc_capture_plan *plan)
{
	struct php *php = self;
	if (!find_layout(php) || !find_globals(php, thread_pointer))
		return false;
	struct planner planner = plan_begin(plan), *p = &planner;
	if (php->block_slot) {
		plan_follow(p, OBJECT, PLAN_THREAD_POINTER, (uint64_t)php->block_slot, PLAN_END);
		plan_if_equal(p, OBJECT, PLAN_ZERO, 0, PLAN_END);
	}
	plan_set(p, OBJECT, php->block_slot ? OBJECT : PLAN_ZERO, php->globals);
	plan_follow(p, FRAME, OBJECT, php->layout->current_frame, PLAN_END);
	plan_set(p, GENERATOR, PLAN_ZERO, 0);

	plan_label(p, AT_FRAME);
	plan_if_below(p, PLAN_ZERO, GENERATOR, 0, AT_GENERATOR);
	plan_label(p, AT_CALLER);
	plan_copy(p, FRAME, 0, extent_size(FRAME_EXTENT), PLAN_END);
	plan_take(p, FRAME, FRAME_PREVIOUS);
	plan_take(p, OBJECT, FRAME_FUNCTION);
	plan_if_equal(p, OBJECT, PLAN_ZERO, 0, AT_STAND_IN);
	plan_label(p, AT_FUNCTION);
	plan_copy(p, OBJECT, 0, extent_size(function_extent(php)), AT_FRAME);
	plan_take_bits(p, KIND, FUNCTION_KIND, 0xff);
	plan_take(p, NAME, FUNCTION_NAME);
	plan_take(p, OBJECT, php->layout->function_file);
	plan_copy(p, NAME, STRING_HASH, 8, PLAN_NEXT_STEP);
	plan_if_equal(p, KIND, PLAN_ZERO, KIND_BUILT_IN, AT_FRAME);
	plan_copy(p, OBJECT, STRING_HASH, 8, AT_FRAME);
	plan_go_to(p, AT_FRAME);

	plan_label(p, AT_STAND_IN);
	plan_take_bits(p, KIND, FRAME_FLAGS, 0xff);
	plan_if_below(p, KIND, PLAN_ZERO, TYPE_OBJECT, AT_CALLER);
	plan_take(p, GENERATOR, FRAME_THIS);
	plan_label(p, AT_GENERATOR);
	plan_copy(p, GENERATOR, GENERATOR_EXTENT.start, extent_size(GENERATOR_EXTENT), AT_CALLER);
	plan_take(p, GENERATOR, GENERATOR_DELEGATE - GENERATOR_EXTENT.start);
	plan_take(p, OBJECT, GENERATOR_FRAME - GENERATOR_EXTENT.start);
	plan_copy(p, OBJECT, 0, extent_size(FRAME_EXTENT), AT_FRAME);
	plan_take(p, OBJECT, FRAME_FUNCTION);
	plan_go_to(p, AT_FUNCTION);
	return plan_finish(p);
}

// A function as it was at the sample. Without opcache it is freed when its request ends, and then only the
// hashes tell whether its strings are still there.
struct sampled_function {
	uint64_t name, name_hash, file, file_hash, class_entry;
	uint32_t first_line, last_line;
};

static struct sampled_function take_function(const struct php *php, const struct record *fields)
{
	struct sampled_function function = {record_word(fields, FUNCTION_NAME),
	                                    .class_entry = record_word(fields, FUNCTION_CLASS)};
	if (function.name)
		function.name_hash = sampled_word(php->process, function.name + STRING_HASH);
	if (record_number(fields, FUNCTION_KIND, 1) == KIND_BUILT_IN)
		return function;
	uint64_t at = php->layout->function_file;
	function.file = record_word(fields, at);
	function.file_hash = sampled_word(php->process, function.file + STRING_HASH);
	function.first_line = (uint32_t)record_number(fields, at + 8, sizeof(uint32_t));
	function.last_line = (uint32_t)record_number(fields, at + 12, sizeof(uint32_t));
	return function;
}

// Appends. A hash of 0 was not known.
static bool read_text(const struct php *php, uint64_t string, uint64_t hash, struct buffer *out)
{
	struct record header;
	if (!record_read_now(&header, php->process, string, EXTENT_AROUND(0, STRING_LENGTH)) ||
	    (record_number(&header, STRING_TYPE, 1) & 0xf) != TYPE_STRING ||
	    (hash && record_word(&header, STRING_HASH) != hash) ||
	    !target_bytes(php->process, string + STRING_TEXT, record_word(&header, STRING_LENGTH),
	                  MAX_TEXT_LENGTH, out))
		return false;
	// An anonymous class's name goes on after a NUL.
	buffer_cut(out, strlen(buffer_text(out)));
	return true;
}

static bool read_function(const struct php *php, const struct sampled_function *sampled,
                          struct script_function *function)
{
	if (sampled->file && !read_text(php, sampled->file, sampled->file_hash, &function->file))
		return false;
	if (!sampled->name) {
		buffer_add_text(&function->name, "{main}");
		return sampled->file;
	}
	if (sampled->class_entry) {
		if (!read_text(php, target_word(php->process, sampled->class_entry + CLASS_NAME), 0, &function->name))
			return false;
		buffer_add_text(&function->name, "::");
	}
	return read_text(php, sampled->name, sampled->name_hash, &function->name);
}

static const pc_location *unread(struct php *php)
{
	return location_cache_mark(&php->locations, PC_LANGUAGE_PHP, "[unread PHP frame]");
}

static const pc_location *locate(struct php *php, const struct sampled_function *sampled,
                                 uint64_t instruction)
{
	uint64_t function_key = hash_bytes(0, sampled, sizeof *sampled);
	uint64_t key = hash_mix(function_key, sampled->file ? instruction : 0);
	const pc_location *location = location_cache_find(&php->locations, key);
	if (location)
		return location;
	const struct script_function *function = function_cache_find(&php->functions, function_key);
	if (!function) {
		SCOPED(script_function) read = {0};
		if (!read_function(php, sampled, &read))
			return unread(php);
		function = function_cache_add(&php->functions, function_key, &read);
	}
	// A frame that has just been made still has the instruction of an earlier one.
	uint32_t line = (uint32_t)target_number(php->process, instruction + INSTRUCTION_LINE, sizeof line);
	pc_symbol symbol = {buffer_text(&function->name), NULL, function->file.data,
	                    line >= sampled->first_line && line <= sampled->last_line ? line : 0,
	                    sampled->first_line};
	return location_cache_add_script(&php->locations, key, PC_LANGUAGE_PHP, &symbol);
}

// Builds by GCC keep the running frame in this register, and its instruction in the next.
static unsigned frame_register(const pc_walk *walk)
{
	return walk->arch == PC_ARCH_ARM64 ? 27 : 14;
}

static bool is_running_frame(const struct php *php, const pc_walk *walk, uint64_t wanted)
{
	uint64_t address;
	if (!read_current_frame(php, walk, &address))
		return false;
	for (uint32_t count = 0; address && address != wanted && count < PC_MAX_FRAMES; count++)
		address = sampled_word(php->process, address + FRAME_PREVIOUS);
	return address && address == wanted;
}

// The loop jumps to the code that opcache's JIT has made, which so runs in the loop's own native frame. The
// frame's register tells that code from the compiled patterns of PCRE.
uint32_t php_step(void *self, pc_walk *walk, uint32_t depth)
{
	const struct php *php = self;
	const pc_mapping *mapping = php->process->find_mapping(php->process, walk->pc);
	unsigned index = frame_register(walk);
	if (!mapping || !mapping->module || mapping->module->kind != PC_MODULE_JIT || !php->layout ||
	    !php->code.loop.start || !(walk->known >> index & 1) ||
	    !is_running_frame(php, walk, walk->registers[index]))
		return PC_STEP_NOT_MINE;
	walk->pc = php->code.loop.start + php->code.loop.size / 2;
	walk->frames[walk->frame_count - 1].abs_addr = walk->pc;
	return PC_STEP_TAKEN;
}

// The instruction is stored only at calls.
static uint64_t instruction_of(const pc_walk *walk, uint64_t address, const struct record *frame)
{
	unsigned index = frame_register(walk);
	bool is_in_registers = (walk->known >> index & 3) == 3 && walk->registers[index] == address;
	return is_in_registers ? walk->registers[index + 1] : record_word(frame, FRAME_INSTRUCTION);
}

static void add_frame(struct php *php, const pc_walk *walk, uint64_t address, const struct record *frame,
                      bool may_be_entry, pc_script_stack *stack)
{
	struct record fields;
	if (!record_read_sampled(&fields, php->process, record_word(frame, FRAME_FUNCTION),
	                         function_extent(php))) {
		script_push(stack, unread(php), false);
		return;
	}
	struct sampled_function function = take_function(php, &fields);
	// The engine makes frames with neither for its own ends, as at the bottom of a fiber.
	if (function.name || function.file)
		script_push(stack, locate(php, &function, instruction_of(walk, address, frame)),
		            may_be_entry && function.file && (record_word(frame, FRAME_FLAGS) & FLAG_TOP));
}

// The generators that wait in `yield from` have one frame that stands in for all, inside the outermost. They
// lead from there to the one that runs.
static void add_waiting_generators(struct php *php, const pc_walk *walk, uint64_t generator,
                                   pc_script_stack *stack, uint32_t *count)
{
	uint32_t first = stack->frame_count;
	struct record fields, frame;
	for (; *count + 1 < stack->frame_capacity &&
	       record_read_sampled(&fields, php->process, generator, GENERATOR_EXTENT) &&
	       (generator = record_word(&fields, GENERATOR_DELEGATE));
	     ++*count) {
		uint64_t address = record_word(&fields, GENERATOR_FRAME);
		record_read_sampled(&frame, php->process, address, FRAME_EXTENT);
		add_frame(php, walk, address, &frame, false, stack);
	}
	for (uint32_t low = first, high = stack->frame_count; low + 1 < high; low++, high--) {
		pc_script_frame outer = stack->frames[low];
		stack->frames[low] = stack->frames[high - 1];
		stack->frames[high - 1] = outer;
	}
}

uint32_t php_read_frames(void *self, const pc_walk *walk, pc_script_stack *stack)
{
	struct php *php = self;
	const pc_runtime_process *process = php->process;
	uint64_t address;
	if (!read_current_frame(php, walk, &address))
		return PC_WALK_NO_MEMORY;
	struct record frame;
	for (uint32_t count = 0; address; count++, address = record_word(&frame, FRAME_PREVIOUS)) {
		if (count == stack->frame_capacity)
			return PC_WALK_FULL;
		if (!record_read_sampled(&frame, process, address, FRAME_EXTENT))
			return PC_WALK_NO_MEMORY;
		uint64_t object = record_word(&frame, FRAME_THIS);
		if (record_word(&frame, FRAME_FUNCTION))
			add_frame(php, walk, address, &frame, true, stack);
		else if (record_number(&frame, FRAME_FLAGS, 1) == TYPE_OBJECT && address - object < GENERATOR_SIZE)
			add_waiting_generators(php, walk, object, stack, &count);
	}
	return PC_WALK_COMPLETE;
}
