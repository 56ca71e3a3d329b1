// From a frame to its caller. All of V8's frames keep the frame pointer. The hard part is code that has no
// frame yet, or no more, or never: the frame pointer is then its caller's.
#include "v8.h"

// In words below the frame pointer.
enum slot {
	SLOT_CONTEXT = 1, // or twice the type of a frame that is not a function's
	SLOT_CLOSURE = 2,
	SLOT_BYTECODE = 4,
	SLOT_OFFSET = 5,
};

enum {
	ENTRY_FRAME = 1,
	CONSTRUCT_ENTRY_FRAME = 2,
	ARM64_ENTRY_SAVED_SIZE = 160,
	LONGEST_EPILOGUE = 32,
	LONGEST_BASELINE_PROLOGUE = 256,
	LONGEST_BUILTIN_PATH = 2048,
	MOST_PUSHED_WORDS = 96,
	MOST_FRAMED_BUILTINS = 1 << 14,
	X86_64_DROP_FRAME = 0x5de58b48, // mov rsp, rbp; pop rbp
};

static const struct convention {
	unsigned closure, bytecode, offset;
} x86_64 = {5, 12, 9}, arm64 = {1, 20, 19};

// One step.
struct step {
	struct v8 *v8;
	pc_walk *walk;
	struct frame frame;
	bool is_leaf;
};

static const struct convention *convention_of(const struct step *step)
{
	return step->walk->arch == PC_ARCH_ARM64 ? &arm64 : &x86_64;
}

// 0 if it has not been pushed yet.
static uint64_t slot_of(const struct v8 *v8, struct frame frame, enum slot slot)
{
	uint64_t abs_addr = frame.fp - (uint64_t)slot * WORD_SIZE;
	return abs_addr >= frame.sp ? sampled_word(v8->process, abs_addr) : 0;
}

static bool is_generated(const pc_mapping *mapping)
{
	return mapping && (!mapping->module || mapping->module->kind == PC_MODULE_JIT);
}

static bool is_builtin(const struct v8 *v8, uint64_t pc)
{
	const pc_mapping *mapping = v8->process->find_mapping(v8->process, pc);
	return mapping && builtins_hold(v8, mapping, pc);
}

static void add_location(const struct step *step, const pc_location *location)
{
	walk_insert(step->walk, location ? location
	                                 : location_cache_mark(&step->v8->locations, PC_LANGUAGE_JAVASCRIPT,
	                                                       "[unread JavaScript frame]"));
}

static uint32_t leave_by(const struct step *step, struct frame_rule rule)
{
	const pc_runtime_process *process = step->v8->process;
	struct frame caller;
	if (rule.by_fp && (step->frame.fp < step->frame.sp || step->frame.fp % WORD_SIZE))
		return walk_end(step->walk, PC_WALK_STUCK);
	if (!frame_rule_apply(process, step->walk, rule, step->frame, &caller))
		return walk_end(step->walk, PC_WALK_NO_MEMORY);
	return process->find_mapping(process, caller.pc) ? walk_go_to(step->walk, caller, PC_FRAME_RETURN)
	                                                 : walk_end(step->walk, PC_WALK_STUCK);
}

static uint32_t leave_frame(const struct step *step)
{
	uint64_t type = slot_of(step->v8, step->frame, SLOT_CONTEXT) / 2;
	if (step->walk->arch == PC_ARCH_ARM64 && (type == ENTRY_FRAME || type == CONSTRUCT_ENTRY_FRAME))
		return leave_by(step, (struct frame_rule){true, true, ARM64_ENTRY_SAVED_SIZE, -ARM64_ENTRY_SAVED_SIZE,
		                                          WORD_SIZE - ARM64_ENTRY_SAVED_SIZE});
	return leave_by(step, frame_rule_by_fp());
}

static const struct bytecode *bytecode_of_frame(struct v8 *v8, struct frame frame)
{
	return bytecode_at(v8, slot_of(v8, frame, SLOT_BYTECODE), slot_of(v8, frame, SLOT_CLOSURE));
}

static void add_bytecode(const struct step *step, const struct bytecode *bytecode, int64_t offset)
{
	add_location(step,
	             bytecode ? origin_location(step->v8, &bytecode->fact, &bytecode->origin, offset) : NULL);
}

// Baseline frames have a pointer in place of the offset.
static bool looks_interpreted(const struct v8 *v8, struct frame frame)
{
	uint64_t offset = slot_of(v8, frame, SLOT_OFFSET);
	return is_object(slot_of(v8, frame, SLOT_CONTEXT)) && is_object(slot_of(v8, frame, SLOT_BYTECODE)) &&
	       offset && is_integer(offset);
}

// The interpreter counts from the array's pointer, and saves its offset only before calls.
static int64_t interpreter_offset(const struct step *step, const struct bytecode *bytecode)
{
	const struct convention *convention = convention_of(step);
	uint64_t first = step->v8->layout.bytecode_start - 1,
			 live = walk_register(step->walk, convention->offset);
	if (walk_register(step->walk, convention->bytecode) == bytecode->fact.abs_addr &&
	    live - first < bytecode->size)
		return (int64_t)(live - first);
	return integer_of(slot_of(step->v8, step->frame, SLOT_OFFSET)) - (int64_t)first;
}

// `pc` is inside an instruction, or 0 if it is not known.
static void add_optimized(const struct step *step, const struct code *code, uint64_t pc)
{
	bool has_position = pc && pc < code->exits_start;
	if (!has_position && origin_has_inlines(&code->origin))
		add_location(step, NULL);
	add_location(step, origin_location(step->v8, &code->fact, &code->origin,
	                                   has_position ? (int64_t)(pc - code->start) : NO_OFFSET));
}

// Adds the functions of code that has the frame.
static void add_code(const struct step *step, const struct code *code, uint64_t pc)
{
	if (code->kind == CODE_BASELINE)
		add_bytecode(step, bytecode_of_frame(step->v8, step->frame), code_bytecode_offset(code, pc));
	else
		add_optimized(step, code, pc);
}

// The code around `pc`, if that is a return address in the very function that has the frame.
static const struct code *owner_at(const struct step *step, uint64_t pc)
{
	struct v8 *v8 = step->v8;
	struct code_site *site;
	const struct code *code =
		is_generated(v8->process->find_mapping(v8->process, pc)) ? code_at(v8, pc, &site) : NULL;
	if (!code || !site->follows_call)
		return NULL;
	if (code->kind == CODE_BASELINE)
		return code->bytecode == slot_of(v8, step->frame, SLOT_BYTECODE) ? code : NULL;
	const struct function *function = function_of_closure(v8, slot_of(v8, step->frame, SLOT_CLOSURE));
	return function && function->fact.identity == code->function_identity ? code : NULL;
}

static bool add_owner_at(const struct step *step, uint64_t word)
{
	uint64_t pc = walk_code_address(step->walk, word);
	const struct code *code = owner_at(step, pc);
	if (code)
		add_code(step, code, pc - 1);
	return code;
}

// Code without a frame has its return address near the top of the stack, or in a register while it moves
// arguments.
static bool add_compiled_owner(const struct step *step)
{
	const struct frame *frame = &step->frame;
	if (step->walk->arch == PC_ARCH_ARM64 && add_owner_at(step, walk_register(step->walk, PC_ARM64_LR)))
		return true;
	for (uint64_t at = frame->sp; at < frame->fp && at - frame->sp < MOST_PUSHED_WORDS * WORD_SIZE;
	     at += WORD_SIZE) {
		uint64_t word = sampled_word(step->v8->process, at);
		if (add_owner_at(step, word))
			return true;
		if (looks_interpreted(step->v8, *frame) && is_builtin(step->v8, word))
			return false;
	}
	for (unsigned i = 0; i < PC_REGISTER_COUNT; i++)
		if (add_owner_at(step, walk_register(step->walk, i)))
			return true;
	return false;
}

// Adds the function of an interpreted or a baseline frame, which the frame itself tells.
static bool add_unoptimized_owner(const struct step *step)
{
	const struct bytecode *bytecode = bytecode_of_frame(step->v8, step->frame);
	if (bytecode)
		add_bytecode(step, bytecode,
		             looks_interpreted(step->v8, step->frame) ? interpreter_offset(step, bytecode)
		                                                      : NO_OFFSET);
	return bytecode;
}

// Builtins stay native frames, which their file's symbols name. Gives the place of the frame.
static uint32_t keep_builtin(const struct step *step)
{
	pc_walk *walk = step->walk;
	uint32_t place = walk->frame_count - 1;
	if (walk->frame_count < walk->frame_capacity)
		walk->frames[walk->frame_count++] = walk->frames[place];
	return place;
}

// The interpreter's code for one instruction makes a stub's frame when it calls something.
static bool is_in_interpreter(const struct step *step)
{
	struct v8 *v8 = step->v8;
	struct frame caller;
	return slot_of(v8, step->frame, SLOT_CONTEXT) == 2 * (uint64_t)v8->layout.stub_frame &&
	       frame_rule_apply(v8->process, step->walk, frame_rule_by_fp(), step->frame, &caller) &&
	       is_builtin(v8, caller.pc) && looks_interpreted(v8, caller);
}

// The frame is not that of a script's function, so it is this builtin's own or that of one that called it.
static uint32_t step_among_builtins(const struct step *step)
{
	struct v8 *v8 = step->v8;
	struct code_site *site = step->is_leaf ? code_sites_at(&v8->sites, step->frame.pc) : NULL;
	if (site && !site->has_leaf_rule) {
		site->leaf_rule = frame_rule_to_return(v8->process, step->frame.pc, LONGEST_BUILTIN_PATH, false);
		site->has_leaf_rule = true;
	}
	bool has_no_frame =
		site && site->leaf_rule.is_known && !site->leaf_rule.by_fp && !site->leaf_rule.fp_slot;
	if (has_no_frame || !is_in_interpreter(step))
		keep_builtin(step);
	return has_no_frame ? leave_by(step, site->leaf_rule) : leave_frame(step);
}

static bool is_frame_of_builtin(const struct step *step)
{
	struct v8 *v8 = step->v8;
	if (!closure_is_builtin(v8, slot_of(v8, step->frame, SLOT_CLOSURE)))
		return false;
	if (!step->is_leaf && v8->framed_builtins.count < MOST_FRAMED_BUILTINS)
		map_insert(&v8->framed_builtins, step->frame.pc);
	return true;
}

static uint32_t step_from_builtin(const struct step *step)
{
	struct v8 *v8 = step->v8;
	pc_walk *walk = step->walk;
	if (!is_object(slot_of(v8, step->frame, SLOT_CONTEXT)) ||
	    (!step->is_leaf && map_find(&v8->framed_builtins, step->frame.pc)))
		return step_among_builtins(step);
	bool is_interpreted = looks_interpreted(v8, step->frame);
	if (is_interpreted && !step->is_leaf && add_unoptimized_owner(step))
		return leave_frame(step);
	uint32_t place = keep_builtin(step);
	if (add_compiled_owner(step))
		return leave_frame(step);
	if (is_interpreted)
		walk->frame_count = place + 1;
	if (add_unoptimized_owner(step))
		return leave_frame(step);
	walk->frame_count = place + 1;
	// A short frame is one that is being built.
	if (step->frame.fp - step->frame.sp < SLOT_OFFSET * WORD_SIZE || is_frame_of_builtin(step))
		return step_among_builtins(step);
	add_location(step, NULL);
	return leave_frame(step);
}

// Whether `pc` comes after the frame was dropped, in the few instructions that drop the arguments and return.
static bool is_in_epilogue(const struct v8 *v8, const struct code *code, uint64_t pc)
{
	SCOPED(buffer) copy = {0};
	uint64_t length = MIN(pc - code->start, LONGEST_EPILOGUE);
	if (v8->process->arch != PC_ARCH_X86_64 || !target_bytes(v8->process, pc - length, length, length, &copy))
		return false;
	bool has_dropped = false;
	for (uint64_t at = 0; at < length; at++) {
		if (field_of(buffer_span(&copy), at, 4) == X86_64_DROP_FRAME)
			has_dropped = true;
		else if ((field_of(buffer_span(&copy), at, 2) & 0xfff8) == 0xc350) // push; ret
			has_dropped = false;
	}
	return has_dropped;
}

// Baseline code calls a builtin to make its frame, and then fills that.
static uint64_t frame_start(const struct v8 *v8, const struct code *code, uint64_t pc)
{
	uint64_t start = code->frame_start;
	if (code->kind == CODE_BASELINE && pc < start && start - code->start < LONGEST_BASELINE_PROLOGUE)
		while (start > pc && !code_follows_call(v8->process, start))
			start--;
	return start;
}

// Is not known where the return address is being moved.
static struct frame_rule leaf_rule(const struct v8 *v8, const struct code *code, uint64_t pc)
{
	if (pc < frame_start(v8, code, pc)) {
		struct frame_rule rule = frame_rule_at_entry(v8->process->arch);
		bool has_pushed =
			code->kind != CODE_BASELINE && code->frame_start - pc <= 3 + (size_t)(rule.size == 0);
		return has_pushed ? frame_rule_of_size(2 * WORD_SIZE) : rule;
	}
	struct frame_rule rule =
		frame_rule_to_return(v8->process, pc, MIN(code->end - pc, LONGEST_EPILOGUE), false);
	if (rule.is_known && !rule.by_fp && !rule.fp_slot)
		return rule;
	if (code_has_popped_record(v8->process, pc))
		return frame_rule_at_entry(v8->process->arch);
	return is_in_epilogue(v8, code, pc) ? (struct frame_rule){0} : frame_rule_by_fp();
}

// Adds the caller of a function that has dropped its frame.
static uint32_t step_past_epilogue(const struct step *step)
{
	if (is_object(slot_of(step->v8, step->frame, SLOT_CONTEXT)) && !add_compiled_owner(step) &&
	    !add_unoptimized_owner(step) &&
	    !closure_is_builtin(step->v8, slot_of(step->v8, step->frame, SLOT_CLOSURE)))
		add_location(step, NULL);
	return leave_frame(step);
}

// Code that was first read after the sample may have taken the place of the frame's.
static bool is_another_functions(const struct step *step, const struct code *code)
{
	struct v8 *v8 = step->v8;
	if (code->kind != CODE_OPTIMIZED || code->fact.first_ns <= v8->sample_ns)
		return false;
	const struct function *function = function_of_closure(v8, slot_of(v8, step->frame, SLOT_CLOSURE));
	return function && function->fact.identity != code->function_identity;
}

static uint32_t step_from_code(const struct step *step, struct code *code, struct code_site *site)
{
	struct v8 *v8 = step->v8;
	uint64_t pc = step->frame.pc;
	if (step->is_leaf && !site->has_leaf_rule) {
		site->leaf_rule = leaf_rule(v8, code, pc);
		site->has_leaf_rule = true;
	}
	struct frame_rule rule = step->is_leaf ? site->leaf_rule : frame_rule_by_fp();
	bool is_exit = code->kind == CODE_OPTIMIZED && pc >= code->exits_start;
	bool is_sound = step->is_leaf || is_exit || site->follows_call;
	if (code->kind == CODE_REGEXP) {
		add_location(step, regexp_location(v8, code, rule.by_fp ? step->frame.fp : step->frame.sp));
	} else if (code->kind == CODE_BASELINE && pc < code->frame_start && !rule.by_fp) {
		add_bytecode(step,
		             bytecode_at(v8, code->bytecode, walk_register(step->walk, convention_of(step)->closure)),
		             -1);
	} else if (!is_sound || (rule.by_fp && is_another_functions(step, code))) {
		add_location(step, NULL);
	} else if (step->is_leaf) {
		add_code(step, code, pc);
	} else if (is_exit) {
		pc = code_address_before_exit(code, pc);
		add_optimized(step, code, pc ? pc - 1 : 0);
	} else {
		add_code(step, code, pc - 1);
	}
	return rule.is_known ? leave_by(step, rule) : step_past_epilogue(step);
}

uint32_t v8_step(struct v8 *v8, pc_walk *walk)
{
	const pc_mapping *mapping = v8->process->find_mapping(v8->process, walk->pc);
	struct step step = {v8, walk, walk_frame(walk), walk_is_at_leaf(walk)};
	bool is_in_builtin = mapping && builtins_hold(v8, mapping, walk->pc);
	if (!is_in_builtin && !is_generated(mapping))
		return PC_STEP_NOT_MINE;
	// A function that takes the addresses of a dead one comes with another closure.
	v8->facts.epoch = slot_of(v8, step.frame, SLOT_CLOSURE);
	if (is_in_builtin)
		return step_from_builtin(&step);
	struct code_site *site;
	struct code *code = code_at(v8, walk->pc, &site);
	if (code)
		return code->kind == CODE_BUILTIN ? step_from_builtin(&step) : step_from_code(&step, code, site);
	// WebAssembly, and the code of other compilers in the process, may have names in a perf map.
	if (!is_object(slot_of(v8, step.frame, SLOT_CONTEXT)))
		return PC_STEP_NOT_MINE;
	add_location(&step, NULL);
	return leave_frame(&step);
}
