// Taking one step by a rule, and checking where it leads.
#include "unwind/walk.h"

#include "unwind/shortcut.h"

enum {
	// Steps that do not go up the stack: signal stacks, coroutines, and leaves without a frame.
	MOST_HOPS = 1024,
};

bool walk_find_code(const struct walk *walk, uint64_t abs_addr, bool is_return, struct code *code)
{
	const pc_mapping *mapping = walk->space->find(walk->space, abs_addr - is_return);
	// Kernel code is in every address space, and a word of garbage, such as -1, may point into it.
	if (!mapping || (mapping->module && mapping->module->kind == PC_MODULE_KERNEL))
		return false;
	*code = (struct code){table_cache_get(walk->cache, mapping->module),
	                      abs_addr - mapping->start + mapping->rel_addr};
	return true;
}

const struct rule *walk_find_rule(const struct walk *walk, unsigned question)
{
	if (!walk->code.tables)
		return walk->record_rule;
	question |= walk->history.is_return ? ASK_RETURN : ASK_RUNNING;
	const struct rule *rule = tables_rule(walk->code.tables, walk->code.rel_addr, question);
	// So that it is named for itself, and not for what lies before it.
	pc_frame *last = &walk->request->frames[walk->request->frame_count - 1];
	if (rule && (rule->flags & (RULE_NOT_CALLED | RULE_PLANTED)) && last->kind == PC_FRAME_RETURN)
		last->kind = PC_FRAME_INSTRUCTION;
	return rule;
}

static bool append(struct walk *walk, pc_frame frame, const struct machine *machine)
{
	uint64_t *pointer = next_stack_pointer(walk->request);
	if (pointer) {
		*pointer = machine_knows(machine, walk->cpu->sp) ? machine->registers[walk->cpu->sp] : 0;
		walk->request->stack_pointer_count++;
	}
	walk->request->frames[walk->request->frame_count++] = frame;
	return walk->request->frame_count < walk->request->frame_capacity;
}

// A step by the caller's record gives the caller's caller, which is at `code`. The function between is
// the one that the call there names. Failing that it gets address zero, which marks a gap.
static pc_frame frame_passed_over(const struct rule *rule, struct code code, uint64_t return_address)
{
	uint64_t callee;
	bool is_named =
		!(rule->flags & RULE_MAY_SKIP) && code.tables && tables_callee(code.tables, code.rel_addr, &callee);
	return (pc_frame){PC_FRAME_INSTRUCTION, {is_named ? return_address - code.rel_addr + callee : 0}};
}

// What coroutine libraries put where there is nothing to return to. The second is minicoro's.
static bool is_null_return(uint64_t pc)
{
	return !pc || pc == UINT64_C(0xdeaddeaddeaddead);
}

static bool is_believable(const struct rule *rule, struct code code)
{
	bool by_record = rule->flags & RULE_ASSUMES_RECORD;
	if (!code.tables || (rule->flags & RULE_INTERRUPTS))
		return true;
	if (by_record || (rule->flags & RULE_NEEDS_PROOF))
		return tables_could_return_to(code.tables, code.rel_addr, by_record);
	const struct rule *next = tables_rule(code.tables, code.rel_addr, ASK_RETURN);
	return !next || !(next->flags & RULE_PLANTED) || (rule->flags & RULE_MAY_END_COROUTINE);
}

// Appends the caller, if its pc is something that the rule could have given.
static uint32_t enter_caller(struct walk *walk, const struct rule *rule, struct machine *caller)
{
	struct history *history = &walk->history;
	bool is_return = !(rule->flags & RULE_INTERRUPTS), by_record = rule->flags & RULE_ASSUMES_RECORD;
	bool is_on_chain = !caller->known;
	struct code code;
	if ((rule->flags & RULE_MAY_END_COROUTINE) && is_null_return(caller->pc))
		return PC_WALK_COMPLETE;
	caller->pc &= walk->address_mask;
	if (!caller->pc && (rule->flags & RULE_ROOT_IF_ZERO))
		return PC_WALK_COMPLETE;
	if (!walk_find_code(walk, caller->pc, is_return, &code) || !is_believable(rule, code))
		return rule->flags & RULE_ROOT_IF_LAST ? PC_WALK_COMPLETE : PC_WALK_STUCK;

	unsigned sp = walk->cpu->sp;
	bool is_hop = machine_knows(caller, sp) && machine_knows(&walk->frame, sp) &&
	              caller->registers[sp] <= walk->frame.registers[sp];
	if (is_hop && history->hop_count == MOST_HOPS)
		return PC_WALK_STUCK;
	bool passes_over = (rule->flags & RULE_MAY_SKIP) || ((rule->flags & RULE_CALLERS_RECORD) &&
	                                                     (is_on_chain || (rule->flags & RULE_KEEPS_RECORD)));
	if (passes_over && !history->has_extra_frame) {
		history->has_extra_frame = true;
		if (!append(walk, frame_passed_over(rule, code, caller->pc), &walk->frame))
			return PC_WALK_FULL;
	}
	append(walk, (pc_frame){is_return ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION, {caller->pc}}, caller);
	*history = (struct history){
		.is_return = is_return,
		.callee_is_python = !code.tables && walk->code.tables && tables_are_cpythons(walk->code.tables),
		.is_on_chain = is_on_chain,
		.unchanged = is_on_chain || by_record ? 0 : (history->unchanged | walk->frame.known) & ~rule->changed,
		.hop_count = history->hop_count + is_hop,
	};
	walk->frame = *caller;
	walk->code = code;
	return WALK_GOES_ON;
}

// The system began at the same registers, so following the same links here tells how many it passed.
bool walk_find_chain_position(const struct walk *walk, uint64_t *position)
{
	const pc_walk *request = walk->request;
	const struct cpu *cpu = walk->cpu;
	*position = walk->chain_used;
	if (walk->history.is_on_chain)
		return *position < request->chain_count;
	if (!(request->known & REGISTER_BIT(cpu->fp)) || !machine_knows(&walk->frame, cpu->fp))
		return false;
	uint64_t record = request->registers[cpu->fp], return_address;
	for (; *position < request->chain_count; ++*position) {
		if (record == walk->frame.registers[cpu->fp])
			return true;
		if (!stack_read(request, record + cpu->word_size, cpu->word_size, &return_address) ||
		    ((return_address ^ request->chain[*position]) & walk->address_mask) ||
		    !stack_read(request, record, cpu->word_size, &record))
			return false;
	}
	return false;
}

// Goes on beyond the copy of the stack, if the function is one that keeps a record.
uint32_t walk_follow_chain(struct walk *walk, const struct rule *rule)
{
	uint64_t position;
	if (rule && (rule->flags & RULE_ROOT))
		return PC_WALK_COMPLETE;
	if (!rule || !(rule->flags & (RULE_KEEPS_RECORD | RULE_CALLERS_RECORD)) ||
	    !walk_find_chain_position(walk, &position))
		return PC_WALK_NO_MEMORY;
	uint32_t result = enter_caller(walk, rule, &(struct machine){.pc = walk->request->chain[position]});
	if (result == WALK_GOES_ON)
		walk->chain_used = position + 1;
	return result == WALK_GOES_ON || result == PC_WALK_FULL ? result : PC_WALK_NO_MEMORY;
}

// It has yet to touch its stack, which therefore cannot be copied. clone gives it 0, on every CPU in register
// 0.
static bool is_new_thread(const struct walk *walk, const struct rule *rule)
{
	return (rule->flags & RULE_ROOT_IF_LAST) && !walk->history.is_return && machine_knows(&walk->frame, 0) &&
	       !walk->frame.registers[0];
}

uint32_t walk_follow_rule(struct walk *walk, const struct rule *rule)
{
	struct machine caller;
	switch (step_by_rule(walk->cpu, walk->request, rule, &walk->frame, &caller)) {
	case STEP_DONE:
		return enter_caller(walk, rule, &caller);
	case STEP_NO_MEMORY:
		return is_new_thread(walk, rule) ? PC_WALK_COMPLETE : walk_follow_chain(walk, rule);
	default:
		return PC_WALK_STUCK;
	}
}
