#include "unwind/trace.h"

#include "base/hash.h"
#include "unwind/landmarks.h"
#include "unwind/path.h"

enum {
	MOST_STEPS = 1 << 20, // several megabytes of code, which bounds the cost of reading bytes that are none
	MOST_WAITING = 8192,
	MOST_AFTER_CALLS = 1024,
	MOST_CALLEE_DEPTH = 3,
	LONGEST_STRAIGHT_RUN = 64, // instructions
};

struct tracer {
	struct trace *trace;
	VEC(struct path) waiting, after_calls;
	struct map visited; // from a rel_addr to the stack pointer there
};

static void tracer_deinit(struct tracer *tracer)
{
	vec_deinit(&tracer->waiting);
	vec_deinit(&tracer->after_calls);
	map_deinit(&tracer->visited);
}

bool trace_can_decode(const struct cpu *cpu)
{
	return cpu->arch == PC_ARCH_X86_64 || cpu->arch == PC_ARCH_ARM64;
}

// Executes one instruction, and queues its other ways on. Returns whether this path goes on.
static bool advance(struct tracer *tracer, struct path *path, const struct instruction *instruction)
{
	path_execute(path, tracer->trace->cpu, instruction);
	if (instruction->flow == FLOW_BRANCH && tracer->waiting.count < MOST_WAITING) {
		vec_push(&tracer->waiting, *path);
		vec_last(&tracer->waiting)->rel_addr = instruction->target;
	}
	if (instruction->flow == FLOW_CALL && tracer->after_calls.count < MOST_AFTER_CALLS)
		vec_push(&tracer->after_calls, *path);
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_JUMP ||
	       instruction->flow == FLOW_BRANCH;
}

// Paths go on past a call only once the others have run out, and the shallowest first. A call that never
// returns leaves its arguments on the stack, so the code after it is better reached in another way.
static bool take_path(struct tracer *tracer, struct path *path)
{
	if (tracer->waiting.count) {
		*path = tracer->waiting.items[--tracer->waiting.count];
		return true;
	}
	if (!tracer->after_calls.count)
		return false;
	unsigned sp = tracer->trace->cpu->sp;
	struct path *best = tracer->after_calls.items;
	vec_each (other, &tracer->after_calls)
		if (other->registers[sp].offset >= best->registers[sp].offset)
			best = other;
	*path = *best;
	*best = tracer->after_calls.items[--tracer->after_calls.count];
	return true;
}

static bool visit(struct tracer *tracer, const struct path *path)
{
	struct map_slot *slot = map_insert(&tracer->visited, path->rel_addr);
	if (slot->number)
		return false;
	tracer->trace->step_count++;
	slot->number = value_bits(path->registers[tracer->trace->cpu->sp]);
	return true;
}

// The rule that a path gives as it leaves its function.
static bool rule_at_exit(const struct cpu *cpu, const struct path *path, unsigned popped_bytes,
                         struct rule *rule)
{
	struct value sp = path->registers[cpu->sp];
	bool is_pushed = cpu->link == NO_REGISTER;
	struct value return_address = is_pushed ? path_load(path, sp) : path->registers[cpu->link];
	if (sp.kind != PLACE_VALUE || return_address.kind == PLACE_UNKNOWN ||
	    (sp.base == cpu->sp && sp.offset < 0))
		return false;
	sp = value_plus(sp, (is_pushed ? cpu->word_size : 0) + popped_bytes);

	bool is_anchored = path->anchor.kind != PLACE_UNKNOWN;
	struct value values[PC_REGISTER_COUNT + 1];
	memcpy(values, path->registers, sizeof path->registers);
	values[PC_REGISTER_COUNT] = return_address;
	*rule = (struct rule){.flags = RULE_NEEDS_PROOF, .cfa = place_of_value(is_anchored ? path->anchor : sp)};
	for (unsigned number = 0; number <= PC_REGISTER_COUNT; number++) {
		struct place place = place_of_value(values[number]);
		if (!is_anchored && place.kind == PLACE_AT && place.base == sp.base)
			place = place_at(BASE_CFA, (int64_t)place.offset - sp.offset);
		if (number == PC_REGISTER_COUNT)
			rule->return_address = place;
		else if ((cpu->preserved & REGISTER_BIT(number)) && !value_equal(values[number], original(number)))
			rule->registers[number] = place;
	}
	if (is_anchored)
		rule->registers[cpu->sp] = place_of_value(sp);
	return rule->cfa.kind != PLACE_UNKNOWN;
}

// A function that calls has a frame to take down. With none, the path may have run into the next function.
static bool has_left_without_frame(const struct cpu *cpu, const struct path *path)
{
	struct value sp = path->registers[cpu->sp];
	return path->has_called && sp.base == path->sp_at_call.base && sp.offset <= path->sp_at_call.offset;
}

// Calls are made at one alignment. A function that was entered without a call makes its own a word off that.
static bool is_misaligned_call(const struct cpu *cpu, const struct path *path,
                               const struct instruction *instruction)
{
	struct value sp = path->registers[cpu->sp];
	return instruction->flow == FLOW_CALL && path->has_called && sp.base == path->sp_at_call.base &&
	       ((uint32_t)sp.offset - (uint32_t)path->sp_at_call.offset) % STACK_ALIGNMENT;
}

static bool rules_agree(const struct rule *a, const struct rule *b)
{
	// One exit may go by the frame pointer and another by the stack pointer.
	return a->cfa.base != b->cfa.base || a->cfa.offset == b->cfa.offset;
}

enum trace_result trace_to_return(struct trace *trace, uint64_t rel_addr, bool is_after_call,
                                  struct rule *rule)
{
	const struct cpu *cpu = trace->cpu;
	if (!trace_can_decode(cpu))
		return TRACE_FAILED;
	SCOPED(tracer) tracer = {trace};
	struct path path = path_at(rel_addr);
	if (is_after_call)
		path_note_call(&path, cpu);
	enum trace_result result = TRACE_FAILED;
	do {
		while (tracer.visited.count < MOST_STEPS && visit(&tracer, &path)) {
			struct instruction instruction = instruction_of(trace->file, cpu, path.rel_addr);
			if (is_misaligned_call(cpu, &path, &instruction))
				break;
			if (advance(&tracer, &path, &instruction))
				continue;
			struct rule found;
			if (instruction.flow != FLOW_LEAVE || has_left_without_frame(cpu, &path) ||
			    !rule_at_exit(cpu, &path, instruction.popped_bytes, &found))
				break;
			if (result == TRACE_FAILED)
				*rule = found;
			if (!path.has_called)
				return TRACE_CERTAIN;
			if (!rules_agree(rule, &found))
				return TRACE_FAILED;
			result = TRACE_PAST_CALLS;
			break;
		}
	} while (take_path(&tracer, &path));
	return result;
}

// Finds a return that is reached without a call, or only by way of calls that are seen to return likewise.
static bool find_proven_return(struct trace *trace, uint64_t rel_addr, unsigned depth, struct rule *rule)
{
	SCOPED(tracer) tracer = {trace};
	struct path path = path_at(rel_addr);
	do {
		while (trace->step_count < 2 * MOST_STEPS && visit(&tracer, &path)) {
			struct instruction instruction = instruction_of(trace->file, trace->cpu, path.rel_addr);
			if (instruction.flow == FLOW_CALL &&
			    !(instruction.is_direct_call && depth &&
			      find_proven_return(trace, instruction.target, depth - 1, rule)))
				break;
			// Such helpers follow no ABI. A register that their caller goes on to use is one that they leave
			// alone.
			if (instruction.flow == FLOW_CALL)
				instruction.flow = FLOW_NEXT;
			if (advance(&tracer, &path, &instruction))
				continue;
			// A callee that jumps through a slot may be a stub for exit.
			if (instruction.flow == FLOW_LEAVE && !instruction.is_slot_jump &&
			    rule_at_exit(trace->cpu, &path, instruction.popped_bytes, rule))
				return true;
			break;
		}
	} while (take_path(&tracer, &path));
	return false;
}

bool trace_to_return_without_frame(struct trace *trace, uint64_t rel_addr, bool is_after_call,
                                   struct rule *rule)
{
	// With a link register, a function that calls must have a frame.
	if (trace->cpu->arch != PC_ARCH_X86_64)
		return false;
	struct call_site call;
	if (is_after_call && !(landmark_call(trace->file, trace->cpu, rel_addr, &call) && call.is_direct &&
	                       find_proven_return(trace, call.target, MOST_CALLEE_DEPTH, rule)))
		return false;
	return find_proven_return(trace, rel_addr, MOST_CALLEE_DEPTH, rule);
}

bool trace_to_call(struct trace *trace, uint64_t rel_addr, uint64_t *return_address)
{
	SCOPED(tracer) tracer = {trace};
	struct path path = path_at(rel_addr);
	do {
		while (tracer.visited.count < MOST_STEPS && visit(&tracer, &path)) {
			struct instruction instruction = instruction_of(trace->file, trace->cpu, path.rel_addr);
			*return_address = path.rel_addr + instruction.size;
			if (instruction.flow == FLOW_CALL)
				return true;
			if (!advance(&tracer, &path, &instruction))
				break;
		}
	} while (take_path(&tracer, &path));
	return false;
}

// Where the value that a register had at the function's start is now.
static struct place place_of_original(const struct cpu *cpu, const struct path *path, unsigned number)
{
	int64_t cfa = rule_at_entry(cpu).cfa.offset;
	for (const struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++)
		if (slot->address.base == cpu->sp && value_equal(slot->contents, original(number)))
			return place_at(BASE_CFA, slot->address.offset - cfa);
	return (struct place){.kind = value_equal(path->registers[number], original(number)) ? PLACE_SAME
	                                                                                     : PLACE_UNKNOWN};
}

// The rule at the end of a path that began at the function's start.
static bool rule_since_start(const struct cpu *cpu, const struct path *path, unsigned base, struct rule *rule)
{
	struct value value = path->registers[base];
	if (value.kind != PLACE_VALUE || value.base != cpu->sp || value.offset > 0)
		return false;
	*rule = rule_at_entry(cpu);
	rule->flags = RULE_NEEDS_PROOF;
	rule->cfa = place_value(base, (int64_t)rule->cfa.offset - value.offset);
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		if (cpu->preserved & REGISTER_BIT(number))
			rule->registers[number] = place_of_original(cpu, path, number);
	// Code that takes its return address off the stack, to push things under it, has no ordinary frame.
	if (cpu->link == NO_REGISTER)
		return value_equal(path_load(path, original(cpu->sp)), (struct value){PLACE_AT, cpu->sp, 0}) ||
		       path->slot_count == MOST_SLOTS;
	struct place link = place_of_original(cpu, path, cpu->link);
	if (link.kind != PLACE_SAME)
		rule->return_address = link;
	return link.kind != PLACE_UNKNOWN;
}

// The search of one function for an address.
struct search {
	uint64_t start, size, goal;
	bool is_return; // the goal is reached only by the call before it, which may never come back
	bool is_found, sp_varies, has_switch;
	struct path found, at_switch;
	VEC(uint64_t) block_ends;
};

static void search_deinit(struct search *search)
{
	vec_deinit(&search->block_ends);
}

static void note_found(struct search *search, const struct path *path)
{
	search->found = *path;
	search->is_found = true;
}

// Goes on after the goal is found, as an alloca anywhere may lie on the way that the thread really took.
static void search_along(struct tracer *tracer, struct search *search, struct path *path)
{
	const struct value *sp = &path->registers[tracer->trace->cpu->sp];
	bool is_straight_from_call = path->is_after_call;
	while (path->rel_addr - search->start < search->size && visit(tracer, path)) {
		uint64_t here = path->rel_addr;
		if (here == search->goal && !search->is_return)
			note_found(search, path);
		struct instruction instruction = instruction_of(tracer->trace->file, tracer->trace->cpu, here);
		if (search->size == TRACE_UNKNOWN_SIZE && is_misaligned_call(tracer->trace->cpu, path, &instruction))
			return;
		bool goes_on = advance(tracer, path, &instruction);
		if (path->rel_addr == search->goal && search->is_return && path->is_after_call)
			note_found(search, path);
		search->sp_varies |= sp->kind != PLACE_VALUE || sp->base != tracer->trace->cpu->sp;
		is_straight_from_call &= instruction.is_padding;
		if (instruction.flow == FLOW_COMPUTED_JUMP && !search->has_switch && sp->offset < 0) {
			search->at_switch = *path;
			search->has_switch = true;
		}
		if (instruction.flow == FLOW_JUMP || (!goes_on && instruction.flow != FLOW_CALL))
			vec_push(&search->block_ends, here + instruction.size);
		if (!goes_on)
			return;
	}
	// Two depths at one place mean a loop that pushes, unless one way there is a call that does not return.
	struct map_slot *join = map_find(&tracer->visited, path->rel_addr);
	search->sp_varies |= join && join->number != value_bits(*sp) && !is_straight_from_call;
}

// A jump inside a frame to a computed address is a switch. Its cases are the blocks not reached otherwise.
static bool take_case(struct tracer *tracer, struct search *search, struct path *path)
{
	while (search->has_switch && search->block_ends.count) {
		uint64_t rel_addr = search->block_ends.items[--search->block_ends.count];
		struct instruction first;
		while ((first = instruction_of(tracer->trace->file, tracer->trace->cpu, rel_addr)).is_padding)
			rel_addr += first.size;
		bool may_be_next_function = search->size == TRACE_UNKNOWN_SIZE && rel_addr > search->goal;
		if (!may_be_next_function && !map_find(&tracer->visited, rel_addr)) {
			*path = search->at_switch;
			path->rel_addr = rel_addr;
			return true;
		}
	}
	return false;
}

bool trace_from_start(struct trace *trace, uint64_t start, uint64_t size, struct site site, struct rule *rule)
{
	const struct cpu *cpu = trace->cpu;
	if (!trace_can_decode(cpu))
		return false;
	SCOPED(tracer) tracer = {trace};
	// A function that ends with a call has a return address just beyond it.
	SCOPED(search) search = {start, MAX(size, site.rel_addr - start + 1), site.rel_addr, site.is_return};
	struct path path = path_at(start);
	do {
		search_along(&tracer, &search, &path);
		if (tracer.visited.count > MOST_STEPS)
			return false;
	} while (take_path(&tracer, &path) || take_case(&tracer, &search, &path));
	if (!search.is_found)
		return false;
	// The frame pointer's register may be running through a local array, unless it is at a record.
	struct value record = path_load(&search.found, search.found.registers[cpu->fp]);
	bool is_fp_steady = search.sp_varies || value_equal(record, original(cpu->fp));
	return (!site.lacks_fp && is_fp_steady && rule_since_start(cpu, &search.found, cpu->fp, rule)) ||
	       (!search.sp_varies && rule_since_start(cpu, &search.found, cpu->sp, rule));
}

bool trace_ends_in_trap(const struct trace *trace, uint64_t rel_addr)
{
	for (unsigned count = 0; trace_can_decode(trace->cpu) && count < LONGEST_STRAIGHT_RUN; count++) {
		struct instruction instruction = instruction_of(trace->file, trace->cpu, rel_addr);
		if (instruction.flow == FLOW_STOP || landmark_exits_thread(trace->file, trace->cpu, rel_addr))
			return true;
		if (instruction.is_padding || (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL))
			return false;
		rel_addr += instruction.size;
	}
	return false;
}

bool trace_is_startup(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr)
{
	uint64_t at = objfile_entry(file);
	if (!at || !trace_can_decode(cpu) || rel_addr - at > LONGEST_STRAIGHT_RUN * 16)
		return false;
	// Some linkers give a library the start of its code as an entry point, so what is there must be checked.
	// No function destroys its caller's frame pointer, so after that a return or a branch is another's.
	bool has_called = false, may_have_saved_fp = false, has_destroyed_fp = false;
	for (unsigned count = 0; count < LONGEST_STRAIGHT_RUN; count++) {
		struct instruction instruction = instruction_of(file, cpu, at);
		at += instruction.size;
		has_called |= instruction.flow == FLOW_CALL;
		for (unsigned i = 0; i < instruction.effect_count; i++)
			may_have_saved_fp |=
				instruction.effects[i].subject == cpu->fp || instruction.effects[i].base == cpu->fp;
		has_destroyed_fp |=
			!may_have_saved_fp && !has_called && (instruction.clobbered & REGISTER_BIT(cpu->fp));
		bool runs_on = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_CALL;
		if (instruction.flow == FLOW_STOP || instruction.flow == FLOW_COMPUTED_JUMP ||
		    (has_called && instruction.is_padding) || (has_destroyed_fp && !runs_on))
			return has_called && rel_addr < at;
		if (!runs_on)
			return false;
	}
	return false;
}
