// From a frame in the code cache to its caller. Compiled code keeps no frame pointer, but each blob knows the
// size of its frame. That holds between the prologue and the epilogue; elsewhere the instructions tell.
#include "jvm.h"

enum {
	LONGEST_EPILOGUE = 64,
	LONGEST_LOOP_PROLOGUE = 32,
	LONGEST_INTRINSIC = 512,
	LONGEST_STUB = 16 << 10,
	X86_64_RAX = 0,
	X86_64_R13 = 13,
};

const pc_location *unread_frame(struct jvm *jvm)
{
	return location_cache_mark(&jvm->locations, PC_LANGUAGE_JAVA, "[unread Java frame]");
}

static bool is_deopt_handler(const struct blob *blob, uint64_t pc)
{
	return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

bool is_return_address(struct jvm *jvm, uint64_t pc)
{
	if (interpreter_holds(jvm, pc) || pc == jvm->call_stub_return)
		return true;
	struct code_site *site;
	const struct blob *blob = blob_at(jvm, pc, &site);
	return blob && (site->follows_call || is_deopt_handler(blob, pc));
}

// A few operations, such as the test for an interface, push registers for a while.
static struct frame_rule body_rule(const struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	uint64_t reach = blob->kind == BLOB_COMPILED ? MIN(blob->code_end - pc, LONGEST_INTRINSIC) : 0;
	return frame_rule_of_size(blob->frame_size + code_pushed_size(jvm->process, pc, reach));
}

static struct frame_rule method_leaf_rule(const struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	if (pc <= blob->entry || !blob->frame_size)
		return frame_rule_at_entry(jvm->process->arch);
	if (pc < blob->frame_complete)
		return frame_rule_since(jvm->process, blob->entry, pc);
	struct frame_rule rule = {0};
	if (blob->loop_entry > blob->frame_complete && pc - blob->loop_entry < LONGEST_LOOP_PROLOGUE)
		rule = frame_rule_since(jvm->process, blob->loop_entry, pc);
	if (!rule.is_known)
		rule = frame_rule_to_return(jvm->process, pc, MIN(blob->code_end - pc, LONGEST_EPILOGUE), false);
	return rule.is_known ? rule : body_rule(jvm, blob, pc);
}

static struct frame_rule stub_leaf_rule(const struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	if (blob->kind == BLOB_DISPATCH || blob->kind == BLOB_ADAPTER)
		return frame_rule_at_entry(jvm->process->arch);
	// These two rewrite the stack as they go.
	if (blob->kind == BLOB_DEOPTIMIZER || blob->kind == BLOB_SAFEPOINT)
		return (struct frame_rule){0};
	struct frame_rule rule =
		frame_rule_to_return(jvm->process, pc, MIN(blob->code_end - pc, LONGEST_STUB), true);
	return rule.is_known || !blob->frame_size ? rule : frame_rule_since(jvm->process, blob->code_start, pc);
}

static struct frame_rule find_rule(const struct jvm *jvm, const struct blob *blob, struct code_site *site,
                                   uint64_t pc, bool is_leaf)
{
	bool is_method = blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
	if (!is_leaf && blob->frame_size) {
		if (!site->call_rule.is_known)
			site->call_rule = body_rule(jvm, blob, pc);
		return site->call_rule;
	}
	if (!site->has_leaf_rule)
		site->leaf_rule = is_method ? method_leaf_rule(jvm, blob, pc) : stub_leaf_rule(jvm, blob, pc);
	site->has_leaf_rule = true;
	return site->leaf_rule;
}

// On x86-64 an adapter holds the return address in rax while it moves the stack pointer. The one that leads
// to the interpreter keeps the old value in r13; the other has callers that go by the frame pointer.
static void correct_for_adapter(struct jvm *jvm, const pc_walk *walk, struct frame *caller)
{
	uint64_t held = walk_register(walk, X86_64_RAX);
	if (jvm->process->arch != PC_ARCH_X86_64 || !is_return_address(jvm, held))
		return;
	if (held == caller->pc || !is_return_address(jvm, caller->pc))
		*caller = (struct frame){held, walk_register(walk, X86_64_R13), caller->fp};
}

// The runtime also calls stubs, and all but the call stub lead back to it directly.
static bool is_native_caller(const struct jvm *jvm, uint64_t pc)
{
	const pc_mapping *mapping = jvm->process->find_mapping(jvm->process, pc);
	return mapping && mapping->module && mapping->module->kind == PC_MODULE_FILE &&
	       code_follows_call(jvm->process, pc);
}

static bool can_be_caller(struct jvm *jvm, const struct blob *blob, struct frame frame, struct frame caller)
{
	struct code_site *site;
	if (blob->kind == BLOB_ADAPTER)
		return is_return_address(jvm, caller.pc);
	if (caller.sp < frame.sp)
		return false;
	if (blob->kind == BLOB_SAFEPOINT)
		return blob_at(jvm, caller.pc, &site);
	// Once it has begun to build interpreted frames, they are not filled in yet.
	if (blob->kind == BLOB_DEOPTIMIZER && interpreter_holds(jvm, caller.pc))
		return false;
	return is_return_address(jvm, caller.pc) || (blob->kind >= BLOB_STUB && is_native_caller(jvm, caller.pc));
}

// True of routines too intricate to follow, and of the wrapper under a virtual thread's frames, whose size
// varies.
static bool keeps_frame_pointer(const struct blob *blob, struct frame_rule rule, bool is_leaf)
{
	return blob->kind == BLOB_ROUTINES ? !rule.is_known : blob->kind == BLOB_NATIVE_WRAPPER && !is_leaf;
}

// The barrier at a method's entry pushes a word before it makes its frame.
static bool find_caller_by_fp(struct jvm *jvm, const pc_walk *walk, const struct blob *blob,
                              struct frame *caller)
{
	struct frame frame = walk_frame(walk);
	struct frame_rule rules[] = {frame_rule_by_fp(), {true, true, 3 * WORD_SIZE, -3 * WORD_SIZE, -WORD_SIZE}};
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (frame_rule_apply(jvm->process, walk, rules[i], frame, caller) &&
		    can_be_caller(jvm, blob, frame, *caller))
			return true;
	return false;
}

static uint32_t step_from_blob(struct jvm *jvm, pc_walk *walk)
{
	struct frame frame = walk_frame(walk), caller = {0};
	bool is_leaf = walk_is_at_leaf(walk);
	struct code_site *site;
	const struct blob *blob = blob_at(jvm, frame.pc, &site);
	if (!blob) {
		walk_insert(walk, unread_frame(jvm));
		return walk_end(walk, PC_WALK_STUCK);
	}
	struct frame_rule rule = find_rule(jvm, blob, site, frame.pc, is_leaf);
	// A method that has been deoptimized returns to its handler, and keeps the true address in its frame.
	uint64_t pc = is_deopt_handler(blob, frame.pc)
	                  ? sampled_word(jvm->process, frame.sp + blob->original_pc_offset)
	                  : frame.pc;
	bool is_inside = pc >= blob->code_start && pc <= blob->code_end;
	const pc_location *location = is_inside ? blob_location(jvm, blob, pc, is_leaf) : NULL;
	walk_insert(walk, location ? location : unread_frame(jvm));

	if (!frame.sp)
		return walk_end(walk, PC_WALK_STUCK);
	if (rule.is_known && !frame_rule_apply(jvm->process, walk, rule, frame, &caller))
		return walk_end(walk, PC_WALK_NO_MEMORY);
	if (blob->kind == BLOB_ADAPTER && is_leaf)
		correct_for_adapter(jvm, walk, &caller);
	if (!(rule.is_known && can_be_caller(jvm, blob, frame, caller)) &&
	    !(keeps_frame_pointer(blob, rule, is_leaf) && find_caller_by_fp(jvm, walk, blob, &caller)))
		return walk_end(walk, PC_WALK_STUCK);
	return walk_go_to(walk, caller, blob->kind == BLOB_SAFEPOINT ? PC_FRAME_INSTRUCTION : PC_FRAME_RETURN);
}

// Where native code calls Java.
static uint32_t step_from_call_stub(struct jvm *jvm, pc_walk *walk)
{
	struct frame frame = walk_frame(walk), caller;
	if (frame.fp < frame.sp)
		return walk_end(walk, PC_WALK_STUCK);
	if (!frame_rule_apply(jvm->process, walk, frame_rule_by_fp(), frame, &caller))
		return walk_end(walk, PC_WALK_NO_MEMORY);
	thread_name(jvm, walk, frame.fp);
	return walk_go_to(walk, caller, PC_FRAME_RETURN);
}

uint32_t jvm_step(struct jvm *jvm, pc_walk *walk)
{
	if (interpreter_holds(jvm, walk->pc))
		return interpreter_step(jvm, walk);
	return walk->pc == jvm->call_stub_return ? step_from_call_stub(jvm, walk) : step_from_blob(jvm, walk);
}
