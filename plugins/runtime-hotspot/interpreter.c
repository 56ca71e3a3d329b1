// Interpreted frames. Each keeps the frame pointer, and below it the caller's stack pointer, the method and
// the current bytecode. A thread may be caught while it builds such a frame, or takes it down.
#include "jvm.h"

#include "base/text.h"

enum {
	CALLER_SP_SLOT = 1, // in words below the frame pointer
	METHOD_SLOT = 3,
	MOST_CODELETS = 1024,
	LARGEST_CODELET = 1 << 16,
	LONGEST_NAME = 128,
	X86_64_RAX = 0,
	X86_64_LEAVE = 0xc9,
	ARM64_CALLER_SP = 20, // the register that has it while a method returns
};

// The interpreter's registers, and the slot where it saves the first.
static const struct convention {
	unsigned bytecode, method, bytecode_slot;
} x86_64 = {13, 3, 8}, arm64 = {22, 12, 9};

static const struct convention *convention_of(const struct jvm *jvm)
{
	return jvm->process->arch == PC_ARCH_ARM64 ? &arm64 : &x86_64;
}

// While a method is entered, a register has the caller's stack pointer.
static uint64_t entry_caller_sp(const struct jvm *jvm, const pc_walk *walk)
{
	return walk_register(walk, jvm->process->arch == PC_ARCH_ARM64 && jvm->version >= 20 ? 19 : 13);
}

static bool add_codelet(struct jvm *jvm, uint64_t start, uint64_t size)
{
	const pc_runtime_process *process = jvm->process;
	SCOPED(buffer) name = {0};
	SCOPED(buffer) code = {0};
	if (size < 2 * WORD_SIZE ||
	    !target_text(process, field_read(process, start, jvm->layout.codelet_name), LONGEST_NAME, &name))
		return false;
	const char *text = buffer_text(&name);
	struct codelet codelet = {start, start + size, .is_entry = text_starts_with(text, "method entry"),
	                          .is_return = text_ends_with(text, "return") || strstr(text, "finalizer")};
	if (codelet.is_entry && !target_bytes(process, start, size, LARGEST_CODELET, &code))
		return false;
	size_t frame_start = code_frame_start(process->arch, buffer_span(&code));
	codelet.frame_start = frame_start ? start + frame_start : codelet.end;
	vec_push(&jvm->codelets, codelet);
	return true;
}

bool interpreter_read(struct jvm *jvm)
{
	const pc_runtime_process *process = jvm->process;
	const struct layout *layout = &jvm->layout;
	uint64_t queue = field_read(process, 0, layout->interpreter);
	uint64_t start = field_read(process, queue, layout->queue_start);
	uint64_t end = start + field_read(process, queue, layout->queue_size);
	jvm->codelets.count = 0;
	for (; start < end; start = vec_last(&jvm->codelets)->end)
		if (jvm->codelets.count == MOST_CODELETS ||
		    !add_codelet(jvm, start, field_read(process, start, layout->codelet_size)))
			return false;
	return jvm->codelets.count > 0;
}

bool interpreter_holds(const struct jvm *jvm, uint64_t pc)
{
	return jvm->codelets.count && pc >= jvm->codelets.items->start && pc < vec_last(&jvm->codelets)->end;
}

static int compare_codelet(const void *pc, const void *codelet)
{
	const struct codelet *around = codelet;
	return *(const uint64_t *)pc < around->start ? -1 : *(const uint64_t *)pc >= around->end;
}

static uint64_t slot_of(const struct jvm *jvm, struct frame frame, unsigned slot)
{
	return sampled_word(jvm->process, frame.fp - (uint64_t)slot * WORD_SIZE);
}

static uint32_t go_to_caller(struct jvm *jvm, pc_walk *walk, struct frame caller)
{
	// On arm64 a method's frame may begin in the room that an interpreted caller has reserved but not used.
	if (jvm->process->arch == PC_ARCH_ARM64 && interpreter_holds(jvm, caller.pc))
		caller.sp = MAX(caller.sp, walk_frame(walk).sp);
	return is_return_address(jvm, caller.pc) ? walk_go_to(walk, caller, PC_FRAME_RETURN)
	                                         : walk_end(walk, PC_WALK_STUCK);
}

static uint32_t leave_frame(struct jvm *jvm, pc_walk *walk, struct frame frame, uint64_t caller_sp)
{
	struct frame caller;
	if (!frame_rule_apply(jvm->process, walk, frame_rule_by_fp(), frame, &caller))
		return walk_end(walk, PC_WALK_NO_MEMORY);
	if (jvm->process->arch != PC_ARCH_ARM64 || !interpreter_holds(jvm, caller.pc))
		caller.sp = caller_sp;
	return caller.sp > frame.fp ? go_to_caller(jvm, walk, caller) : walk_end(walk, PC_WALK_STUCK);
}

static uint32_t step_from_entry(struct jvm *jvm, pc_walk *walk, struct frame frame, bool has_frame)
{
	// The entry of a native method also has its end, where the register means something else.
	const struct method *method =
		method_at(jvm, walk_register(walk, convention_of(jvm)->method), jvm->sample_ns);
	if (has_frame && frame.fp - frame.sp >= METHOD_SLOT * WORD_SIZE)
		method = method_at(jvm, slot_of(jvm, frame, METHOD_SLOT), jvm->sample_ns);
	walk_insert(walk, method ? method_location(jvm, method, 0) : unread_frame(jvm));
	if (!method)
		return walk_end(walk, PC_WALK_STUCK);
	if (has_frame) {
		bool is_saved = frame.sp < frame.fp && jvm->process->arch == PC_ARCH_X86_64;
		return leave_frame(jvm, walk, frame,
		                   is_saved ? slot_of(jvm, frame, CALLER_SP_SLOT) : entry_caller_sp(jvm, walk));
	}
	struct frame caller = {walk_code_address(walk, walk_register(walk, PC_ARM64_LR)),
	                       entry_caller_sp(jvm, walk), frame.fp};
	if (jvm->process->arch == PC_ARCH_X86_64) {
		// The return address is taken off the stack while the local variables are pushed.
		caller.pc = sampled_word(jvm->process, frame.sp);
		if (!is_return_address(jvm, caller.pc))
			caller.pc = walk_register(walk, X86_64_RAX);
	}
	return go_to_caller(jvm, walk, caller);
}

// The method's frame has gone: "leave; pop r13; mov rsp, rbx; jmp r13". The time counts for the caller.
static uint32_t step_from_return(struct jvm *jvm, pc_walk *walk, struct frame frame, bool has_popped)
{
	uint64_t pc = has_popped ? walk_register(walk, x86_64.bytecode) : sampled_word(jvm->process, frame.sp);
	return go_to_caller(jvm, walk, (struct frame){pc, walk_register(walk, x86_64.method), frame.fp});
}

static uint32_t step_from_frame(struct jvm *jvm, pc_walk *walk, struct frame frame, uint64_t live_bytecode,
                                bool needs_live_bytecode)
{
	uint64_t method_addr, bytecode = slot_of(jvm, frame, convention_of(jvm)->bytecode_slot);
	if (frame.fp < frame.sp || frame.fp % WORD_SIZE)
		return walk_end(walk, PC_WALK_STUCK);
	if (!jvm->process->read_sampled(jvm->process, frame.fp - METHOD_SLOT * WORD_SIZE, &method_addr,
	                                WORD_SIZE))
		return walk_end(walk, PC_WALK_NO_MEMORY);
	const struct method *method = method_at(jvm, method_addr, jvm->sample_ns);
	bool is_live = method && live_bytecode - method->code_start < method->code_size;
	uint64_t index = method ? (is_live ? live_bytecode : bytecode) - method->code_start : 0;
	// A method that has been replaced is unlikely to have its bytecode in the same place.
	bool is_sound =
		method && (index < method->code_size || !method->code_size) && (is_live || !needs_live_bytecode);
	walk_insert(walk, is_sound ? method_location(jvm, method, index) : unread_frame(jvm));
	if (!is_sound && walk_is_at_leaf(walk))
		return walk_end(walk, PC_WALK_STUCK);
	return leave_frame(jvm, walk, frame, slot_of(jvm, frame, CALLER_SP_SLOT));
}

uint32_t interpreter_step(struct jvm *jvm, pc_walk *walk)
{
	struct frame frame = walk_frame(walk);
	if (!walk_is_at_leaf(walk))
		return step_from_frame(jvm, walk, frame, 0, false);
	const struct convention *convention = convention_of(jvm);
	const struct codelet *codelet =
		bsearch(&frame.pc, jvm->codelets.items, jvm->codelets.count, sizeof *codelet, compare_codelet);
	if (!codelet)
		return walk_end(walk, PC_WALK_STUCK);
	uint64_t bytecode = walk_register(walk, convention->bytecode);
	if (codelet->is_entry && (frame.pc < codelet->frame_start ||
	                          frame.fp - frame.sp < (uint64_t)convention->bytecode_slot * WORD_SIZE))
		return step_from_entry(jvm, walk, frame, frame.pc >= codelet->frame_start);
	if ((codelet->is_return || codelet->is_entry) && convention == &x86_64) {
		bool has_popped = codelet->is_return && bytecode >= jvm->code_start && bytecode < jvm->code_end;
		if (has_popped || target_number(jvm->process, frame.pc - 1, 1) == X86_64_LEAVE)
			return step_from_return(jvm, walk, frame, has_popped);
	}
	if (codelet->is_return && convention == &arm64) {
		struct frame caller = {walk_code_address(walk, walk_register(walk, PC_ARM64_LR)),
		                       walk_register(walk, ARM64_CALLER_SP), frame.fp};
		if (code_has_popped_record(jvm->process, frame.pc))
			return go_to_caller(jvm, walk, caller);
		if (frame.sp == frame.fp) // only the record is left
			return leave_frame(jvm, walk, frame, caller.sp);
	}
	return step_from_frame(jvm, walk, frame, bytecode, codelet->is_return);
}
