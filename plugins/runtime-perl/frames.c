#include "perl.h"

#include "runtime/planner.h"

enum {
	OLDEST_VERSION = 28,
	NEWEST_VERSION = 44,
	// A stack is an array of contexts. Callbacks, such as those of sort, get a stack of their own.
	STACK_CONTEXTS = 8,
	STACK_PREVIOUS = 16,
	STACK_LAST_INDEX = 32,
	CONTEXT_CALLER = 16, // the statement that was running when it began
	CONTEXT_RETURN = 48, // 0 if C code called it
	KIND_MASK = 0xf,
	KIND_SUB = 9,
	KIND_EVAL = 11,
	EVAL_IS_BLOCK = 0x40 | 0x80, // eval {} and try {}
	MAX_CONTEXTS = 1 << 18,
};

#define STACK_EXTENT ((struct extent){0, STACK_LAST_INDEX + 8})

static struct extent context_extent(const struct perl *perl)
{
	return (struct extent){0, perl->context_sub + 8};
}

static bool is_same(const void *wanted, uint64_t value)
{
	return value == *(const uint64_t *)wanted;
}

static bool find_layout(struct perl *perl, uint64_t thread_pointer)
{
	const pc_runtime_process *process = perl->process;
	uint64_t version = process->find_symbol(process, "PL_version", NULL);
	if (!version || !process->read(process, version, &perl->version, 1))
		return false;
	if (perl->version < OLDEST_VERSION || perl->version > NEWEST_VERSION) {
		target_note(process,
		            "Perl frames are missing, since profcore reads Perl 5.%d to 5.%d, and this is 5.%u",
		            OLDEST_VERSION, NEWEST_VERSION, perl->version);
		return false;
	}
	perl->context_size = perl->version >= 32 ? 104 : 96;
	perl->context_sub = perl->version >= 32 ? 72 : 64;
	if (!process->find_symbol(process, "PL_thr_key", NULL)) {
		perl->current_statement = process->find_symbol(process, "PL_curcop", NULL);
		perl->current_stack = process->find_symbol(process, "PL_curstackinfo", NULL);
		return perl->current_statement && perl->current_stack;
	}
	perl->current_statement = perl->version >= 34 ? 208 : 224;
	perl->current_stack = perl->current_statement + 16;
	uint64_t first = target_word(process, process->find_symbol(process, "PL_curinterp", NULL));
	perl->interpreter_slot = first ? find_thread_slot(process, thread_pointer, is_same, &first) : 0;
	return perl->interpreter_slot;
}

enum {
	STACK = PLAN_FIRST_VARIABLE,
	FIRST_CONTEXT,
	CONTEXT,
	OBJECT,
	KIND,
	CALLER,
};

enum {
	AT_STACK = PLAN_FIRST_LABEL,
	AT_CONTEXT,
	AT_SUB,
	AT_CALLER,
};

bool perl_plan_capture(void *self, uint64_t thread_pointer, pc_capture_plan *plan)
{
	struct perl *perl = self;
	if (!find_layout(perl, thread_pointer))
		return false;
	struct planner planner = plan_begin(plan), *p = &planner;
	// A copy needs a base that is not 0.
	uint64_t base = perl->interpreter_slot ? 0 : perl->process->module_start + 8;
	plan_set(p, STACK, PLAN_ZERO, base);
	if (perl->interpreter_slot)
		plan_follow(p, STACK, PLAN_THREAD_POINTER, (uint64_t)perl->interpreter_slot, PLAN_END);
	plan_follow(p, CALLER, STACK, perl->current_statement - base, PLAN_END);
	plan_copy(p, CALLER, STATEMENT_EXTENT.start, extent_size(STATEMENT_EXTENT), PLAN_NEXT_STEP);
	plan_follow(p, STACK, STACK, perl->current_stack - base, PLAN_END);

	plan_label(p, AT_STACK);
	plan_copy(p, STACK, 0, extent_size(STACK_EXTENT), PLAN_END);
	plan_take(p, STACK, STACK_PREVIOUS);
	plan_take(p, FIRST_CONTEXT, STACK_CONTEXTS);
	plan_take_bits(p, OBJECT, STACK_LAST_INDEX, UINT32_MAX);
	plan_if_equal(p, OBJECT, PLAN_ZERO, UINT32_MAX, AT_STACK);
	plan_set(p, CONTEXT, FIRST_CONTEXT, perl->context_size);
	plan_add_many(p, CONTEXT, OBJECT, perl->context_size);

	plan_label(p, AT_CONTEXT);
	plan_if_equal(p, CONTEXT, FIRST_CONTEXT, 0, AT_STACK);
	plan_set(p, CONTEXT, CONTEXT, -(uint64_t)perl->context_size);
	plan_copy(p, CONTEXT, 0, extent_size(context_extent(perl)), PLAN_END);
	plan_take_bits(p, KIND, 0, KIND_MASK);
	plan_take(p, CALLER, CONTEXT_CALLER);
	plan_if_equal(p, KIND, PLAN_ZERO, KIND_SUB, AT_SUB);
	plan_if_equal(p, KIND, PLAN_ZERO, KIND_EVAL, AT_CALLER);
	plan_go_to(p, AT_CONTEXT);

	plan_label(p, AT_SUB);
	plan_take(p, OBJECT, perl->context_sub);
	plan_follow(p, OBJECT, OBJECT, VALUE_BODY, AT_CALLER);
	plan_copy(p, OBJECT, SUB_EXTENT.start, extent_size(SUB_EXTENT), AT_CALLER);
	plan_label(p, AT_CALLER);
	plan_copy(p, CALLER, STATEMENT_EXTENT.start, extent_size(STATEMENT_EXTENT), AT_CONTEXT);
	plan_go_to(p, AT_CONTEXT);
	return plan_finish(p);
}

struct reading {
	struct perl *perl;
	pc_script_stack *frames;
	uint64_t statement; // the one that runs in the next frame
	uint32_t context_count;
};

static uint32_t add_context(struct reading *reading, uint64_t address)
{
	struct perl *perl = reading->perl;
	struct record context;
	struct sampled_sub sub;
	if (!record_read_sampled(&context, perl->process, address, context_extent(perl)))
		return PC_WALK_NO_MEMORY;
	uint64_t type = record_number(&context, 0, 1), caller = record_word(&context, CONTEXT_CALLER);
	const pc_location *location;
	if ((type & KIND_MASK) == KIND_SUB) {
		sub.address = sampled_word(perl->process, record_word(&context, perl->context_sub) + VALUE_BODY);
		record_read_sampled(&sub.fields, perl->process, sub.address, SUB_EXTENT);
		// While a call begins or ends, its context may still name an earlier sub, and its caller's statement
		// runs.
		if (!reading->frames->frame_count &&
		    (!record_number(&sub.fields, SUB_DEPTH, 4) || caller == reading->statement))
			return PC_WALK_COMPLETE;
		location = perl_locate(perl, &sub, NULL, reading->statement);
	} else if ((type & KIND_MASK) == KIND_EVAL && !(type & EVAL_IS_BLOCK)) {
		location = perl_locate(perl, NULL, "(eval)", reading->statement);
	} else {
		return PC_WALK_COMPLETE;
	}
	reading->statement = caller;
	return script_push(reading->frames, location, !record_word(&context, CONTEXT_RETURN)) ? PC_WALK_COMPLETE
	                                                                                      : PC_WALK_FULL;
}

static uint32_t add_stacks(struct reading *reading, uint64_t address)
{
	const struct perl *perl = reading->perl;
	struct record stack;
	for (; address; address = record_word(&stack, STACK_PREVIOUS)) {
		if (++reading->context_count > MAX_CONTEXTS ||
		    !record_read_sampled(&stack, perl->process, address, STACK_EXTENT))
			return PC_WALK_NO_MEMORY;
		for (int64_t i = (int32_t)record_number(&stack, STACK_LAST_INDEX, sizeof(int32_t)); i >= 0; i--) {
			uint64_t context = record_word(&stack, STACK_CONTEXTS) + (uint64_t)i * perl->context_size;
			uint32_t result =
				++reading->context_count > MAX_CONTEXTS ? PC_WALK_FULL : add_context(reading, context);
			if (result != PC_WALK_COMPLETE)
				return result;
		}
	}
	return PC_WALK_COMPLETE;
}

// Where Perl is embedded, the main program has ended long ago, and left a statement with no line.
static bool has_ended(const struct perl *perl, uint64_t statement)
{
	struct record place;
	return record_read_sampled(&place, perl->process, statement, STATEMENT_EXTENT) &&
	       !record_number(&place, STATEMENT_LINE, sizeof(uint32_t));
}

uint32_t perl_read_frames(void *self, const pc_walk *walk, pc_script_stack *frames)
{
	struct perl *perl = self;
	const pc_runtime_process *process = perl->process;
	uint64_t interpreter = 0;
	if (perl->interpreter_slot &&
	    !process->read_sampled(process, walk->thread_pointer + (uint64_t)perl->interpreter_slot, &interpreter,
	                           sizeof interpreter))
		return PC_WALK_NO_MEMORY;
	if (perl->interpreter_slot ? !interpreter : walk->tid != walk->pid)
		return PC_WALK_COMPLETE;
	struct reading reading = {perl, frames, sampled_word(process, interpreter + perl->current_statement)};
	uint64_t stack = sampled_word(process, interpreter + perl->current_stack);
	if (!stack || !reading.statement)
		return PC_WALK_NO_MEMORY;
	uint32_t result = add_stacks(&reading, stack);
	// Another thread's outermost statement is a copy from its creator, and does not run.
	if (result == PC_WALK_COMPLETE && walk->tid == walk->pid && !has_ended(perl, reading.statement) &&
	    !script_push(frames, perl_locate(perl, NULL, "(main)", reading.statement), true))
		return PC_WALK_FULL;
	return result;
}
