#include "unwind/walker.h"

#include "base/hash.h"
#include "unwind/shortcut.h"
#include "unwind/step.h"
#include "unwind/tables.h"

enum {
	// Steps that do not go up the stack: signal stacks, coroutines, and leaves without a frame.
	MOST_HOPS = 64,
	// Beside the values of pc_walk_result.
	WALK_GOES_ON = 0x100,
};

struct walker {
	const pc_host *host;
	struct map tables; // by module id
	struct shortcuts shortcuts;
};

// Where a frame's code is.
struct code {
	struct tables *tables; // NULL in generated code
	uint64_t rel_addr;
};

// One walk, at its last frame so far.
struct journey {
	struct walker *walker;
	const pc_address_space *space;
	pc_walk *walk;
	const struct cpu *cpu;
	uint64_t address_mask;
	struct rule generated_rule;

	struct machine frame;
	struct code code;
	struct tables *callee; // of the frame before
	uint32_t unchanged;    // the registers that callees were free to change, but are not known to have
	unsigned hop_count;
};

struct walker *walker_create(const pc_host *host)
{
	struct walker *walker = NEW(struct walker);
	walker->host = host;
	return walker;
}

void walker_destroy(struct walker *walker)
{
	for (size_t i = 0; i < walker->tables.capacity; i++)
		if (walker->tables.slots[i].used)
			tables_destroy(walker->tables.slots[i].pointer);
	map_deinit(&walker->tables);
	free(walker);
}

void walker_forget(struct walker *walker, const pc_module *module)
{
	struct tables *tables = map_pointer(&walker->tables, module->id);
	if (tables) {
		tables_destroy(tables);
		map_remove(&walker->tables, module->id);
	}
}

static struct tables *tables_of(struct walker *walker, const pc_module *module)
{
	if (!module || module->kind == PC_MODULE_JIT)
		return NULL;
	struct tables *tables = map_pointer(&walker->tables, module->id);
	if (!tables) {
		tables = tables_create(walker->host, module);
		map_insert(&walker->tables, module->id)->pointer = tables;
	}
	return tables;
}

static const struct rule *rule_for_shortcut(void *context, const pc_module *module, uint64_t rel_addr,
                                            bool is_return)
{
	struct tables *tables = tables_of(context, module);
	return tables ? tables_rule(tables, rel_addr, is_return ? ASK_RETURN : ASK_RUNNING) : NULL;
}

static bool find_code(const struct journey *journey, uint64_t abs_addr, bool is_return, struct code *code)
{
	const pc_mapping *mapping = journey->space->find(journey->space, abs_addr - is_return);
	// Kernel code is in every address space, and a word of garbage, such as -1, may point into it.
	if (!mapping || (mapping->module && mapping->module->kind == PC_MODULE_KERNEL))
		return false;
	*code = (struct code){tables_of(journey->walker, mapping->module),
	                      abs_addr - mapping->start + mapping->rel_addr};
	return true;
}

static pc_frame *last_frame(const struct journey *journey)
{
	return &journey->walk->frames[journey->walk->frame_count - 1];
}

static const struct rule *find_rule(const struct journey *journey, unsigned question)
{
	if (!journey->code.tables)
		return &journey->generated_rule;
	question |= last_frame(journey)->kind == PC_FRAME_RETURN ? ASK_RETURN : ASK_RUNNING;
	const struct rule *rule = tables_rule(journey->code.tables, journey->code.rel_addr, question);
	// So that it is named for itself, and not for what lies before it.
	if (rule && (rule->flags & RULE_NOT_CALLED))
		last_frame(journey)->kind = PC_FRAME_INSTRUCTION;
	return rule;
}

// A step by the caller's record gives the caller's caller, which is at `code`. The function between is
// the one that the call there names. Failing that it gets address zero, to show that a frame is missing.
static pc_frame frame_passed_over(struct code code, uint64_t return_address)
{
	uint64_t callee;
	bool is_named = code.tables && tables_callee(code.tables, code.rel_addr, &callee);
	return (pc_frame){PC_FRAME_INSTRUCTION, {is_named ? return_address - code.rel_addr + callee : 0}};
}

// Appends the caller, if its pc is something that the rule could have given.
static uint32_t enter_caller(struct journey *journey, const struct rule *rule, struct machine *caller)
{
	pc_walk *walk = journey->walk;
	bool is_return = !(rule->flags & RULE_INTERRUPTS), by_record = rule->flags & RULE_ASSUMES_RECORD;
	bool is_chained = !caller->known;
	struct code code;
	caller->pc &= journey->address_mask;
	if (!caller->pc && (rule->flags & RULE_ROOT_IF_ZERO))
		return PC_WALK_COMPLETE;
	if (!find_code(journey, caller->pc, is_return, &code) ||
	    (code.tables && (by_record || (rule->flags & RULE_NEEDS_PROOF)) &&
	     !tables_could_return_to(code.tables, code.rel_addr, by_record)))
		return rule->flags & RULE_ROOT_IF_LAST ? PC_WALK_COMPLETE : PC_WALK_STUCK;

	unsigned sp = journey->cpu->sp;
	if (machine_knows(caller, sp) && machine_knows(&journey->frame, sp) &&
	    caller->registers[sp] <= journey->frame.registers[sp] && ++journey->hop_count > MOST_HOPS)
		return PC_WALK_STUCK;
	bool passes_one =
		(rule->flags & RULE_CALLERS_RECORD) && (is_chained || (rule->flags & RULE_KEEPS_RECORD));
	if (walk->frame_count + passes_one >= walk->frame_capacity)
		return PC_WALK_FULL;
	if (passes_one)
		walk->frames[walk->frame_count++] = frame_passed_over(code, caller->pc);
	walk->frames[walk->frame_count++] =
		(pc_frame){is_return ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION, {caller->pc}};
	journey->unchanged =
		is_chained || by_record ? 0 : (journey->unchanged | journey->frame.known) & ~rule->changed;
	journey->frame = *caller;
	journey->callee = journey->code.tables;
	journey->code = code;
	return WALK_GOES_ON;
}

// Whether the frame pointer could be the address of a record in this frame.
static bool has_plausible_record(const struct journey *journey)
{
	const struct machine *frame = &journey->frame;
	const struct cpu *cpu = journey->cpu;
	uint64_t fp = frame->registers[cpu->fp];
	// Where a record has lost the stack pointer, the register still holds a bound that lies below.
	return machine_knows(frame, cpu->fp) && fp % cpu->word_size == 0 && fp >= frame->registers[cpu->sp];
}

// The position in pc_walk.chain of the return address in the record that the frame pointer is at. The
// system began at the same registers, so following the same links here tells how many it passed.
static bool find_chain_position(const struct journey *journey, uint64_t *position)
{
	const pc_walk *walk = journey->walk;
	const struct cpu *cpu = journey->cpu;
	if (!(walk->known & REGISTER_BIT(cpu->fp)) || !machine_knows(&journey->frame, cpu->fp))
		return false;
	uint64_t record = walk->registers[cpu->fp], return_address;
	for (*position = 0; *position < walk->chain_count; ++*position) {
		if (record == journey->frame.registers[cpu->fp])
			return true;
		if (!stack_read(walk, record + cpu->word_size, cpu->word_size, &return_address) ||
		    ((return_address ^ walk->chain[*position]) & journey->address_mask) ||
		    !stack_read(walk, record, cpu->word_size, &record))
			return false;
	}
	return false;
}

// Goes on beyond the copy of the stack, for as long as each function is one that keeps a record.
static uint32_t follow_chain(struct journey *journey, const struct rule *rule)
{
	uint64_t position;
	if (!find_chain_position(journey, &position))
		return PC_WALK_NO_MEMORY;
	const uint32_t has_record = RULE_KEEPS_RECORD | RULE_CALLERS_RECORD;
	for (; position < journey->walk->chain_count && rule && (rule->flags & has_record); position++) {
		struct machine caller = {.pc = journey->walk->chain[position]};
		uint32_t result = enter_caller(journey, rule, &caller);
		if (result != WALK_GOES_ON)
			return result == PC_WALK_FULL ? result : PC_WALK_NO_MEMORY;
		rule = find_rule(journey, 0);
		if (rule && (rule->flags & RULE_ROOT))
			return PC_WALK_COMPLETE;
	}
	return PC_WALK_NO_MEMORY;
}

// Appends the caller that a rule gives.
static uint32_t follow_rule(struct journey *journey, const struct rule *rule)
{
	struct machine caller;
	switch (step_by_rule(journey->cpu, journey->walk, rule, &journey->frame, &caller)) {
	case STEP_DONE:
		return enter_caller(journey, rule, &caller);
	case STEP_NO_MEMORY:
		return follow_chain(journey, rule);
	default:
		return PC_WALK_STUCK;
	}
}

// The code that a rule's return address is in, without taking the step.
static bool peek_caller(const struct journey *journey, const struct rule *rule, struct code *code)
{
	struct machine caller;
	return step_by_rule(journey->cpu, journey->walk, rule, &journey->frame, &caller) == STEP_DONE &&
	       find_code(journey, caller.pc, true, code) && code->tables;
}

// CPython names its functions to profilers by calling each through a generated stub. On x86-64 its frame
// is two words, and only in some versions are they a record.
static bool is_python_stub(const struct journey *journey, struct rule *rule)
{
	const struct cpu *cpu = journey->cpu;
	if (cpu->arch != PC_ARCH_X86_64 || journey->frame.registers[cpu->sp] % 16)
		return false;
	*rule = rule_at_entry(cpu);
	rule->flags = RULE_NEEDS_PROOF;
	rule->cfa.offset += 8;
	if (machine_knows(&journey->frame, cpu->fp) &&
	    journey->frame.registers[cpu->fp] == journey->frame.registers[cpu->sp])
		rule->registers[cpu->fp] = place_at(BASE_CFA, -16);
	rule_finish(rule, cpu);
	struct code code;
	return peek_caller(journey, rule, &code) && tables_are_cpythons(code.tables);
}

// A stub with no frame at all: the stack is aligned as only a call leaves it, and on top is the address
// after a call that can reach generated code.
static bool is_frameless_stub(const struct journey *journey, struct rule *rule)
{
	*rule = rule_at_entry(journey->cpu);
	rule->flags = RULE_NEEDS_PROOF;
	struct code code;
	return journey->cpu->arch == PC_ARCH_X86_64 && journey->frame.registers[PC_X86_64_RSP] % 16 == 8 &&
	       peek_caller(journey, rule, &code) && tables_could_return_to(code.tables, code.rel_addr, true);
}

static uint32_t leave_generated_code(struct journey *journey)
{
	struct rule stub;
	if (journey->callee && tables_are_cpythons(journey->callee) && is_python_stub(journey, &stub))
		return follow_rule(journey, &stub);
	uint32_t result =
		has_plausible_record(journey) ? follow_rule(journey, &journey->generated_rule) : PC_WALK_STUCK;
	bool is_stub = result == PC_WALK_STUCK && last_frame(journey)->kind == PC_FRAME_INSTRUCTION &&
	               (is_frameless_stub(journey, &stub) || is_python_stub(journey, &stub));
	return is_stub ? follow_rule(journey, &stub) : result;
}

// Hand-written code may keep its frame's address across a call in a register that callees are free to
// change. Its table is then a promise that these callees do not.
static uint32_t follow_scratch_register(struct journey *journey, const struct rule *rule)
{
	struct rule doubted = *rule;
	doubted.flags |= RULE_NEEDS_PROOF;
	journey->frame.known |= REGISTER_BIT(rule->cfa.base);
	uint32_t result = follow_rule(journey, &doubted);
	journey->frame.known &= ~REGISTER_BIT(rule->cfa.base);
	return result;
}

static uint32_t leave_file_code(struct journey *journey)
{
	const struct machine *frame = &journey->frame;
	const struct rule *rule = find_rule(journey, 0);
	if (!rule)
		return PC_WALK_STUCK;
	unsigned fp = journey->cpu->fp, base = rule->cfa.base;
	if ((rule->flags & RULE_ROOT) || ((rule->flags & RULE_ROOT_IF_ZERO) && base == fp &&
	                                  machine_knows(frame, fp) && !frame->registers[fp]))
		return PC_WALK_COMPLETE;
	if (base == fp && !machine_knows(frame, fp))
		rule = find_rule(journey, ASK_WITHOUT_FP);
	else if (base < PC_REGISTER_COUNT && !machine_knows(frame, base) &&
	         (journey->unchanged & REGISTER_BIT(base)))
		return follow_scratch_register(journey, rule);
	if (rule->flags & RULE_ASSUMES_RECORD)
		return has_plausible_record(journey) ? follow_rule(journey, rule) : PC_WALK_STUCK;

	// A table that leads to no code is wrong here, and the instructions may still tell.
	uint32_t result = follow_rule(journey, rule);
	if (result != PC_WALK_STUCK || (rule->flags & (RULE_NEEDS_PROOF | RULE_INTERRUPTS)))
		return result;
	rule = find_rule(journey, ASK_BY_CODE);
	return rule->flags & RULE_NEEDS_PROOF ? follow_rule(journey, rule) : PC_WALK_STUCK;
}

uint32_t walker_walk(struct walker *walker, const pc_address_space *space, pc_walk *walk)
{
	const struct cpu *cpu = cpu_of_arch(walk->arch);
	if (!cpu || !walk->frame_count)
		return PC_WALK_STUCK;
	if (shortcuts_walk(&walker->shortcuts, cpu, space, walk, rule_for_shortcut, walker))
		return PC_WALK_COMPLETE;

	struct journey journey = {walker,
	                          space,
	                          walk,
	                          cpu,
	                          .address_mask = walk->address_mask ? walk->address_mask : cpu->address_mask,
	                          .generated_rule = rule_of_record(cpu),
	                          .frame = {walk->pc, (uint32_t)walk->known}};
	journey.generated_rule.flags |= RULE_ASSUMES_RECORD;
	memcpy(journey.frame.registers, walk->registers, sizeof walk->registers);
	if (!find_code(&journey, walk->pc, last_frame(&journey)->kind == PC_FRAME_RETURN, &journey.code))
		return PC_WALK_STUCK;
	uint32_t result;
	do
		result = journey.code.tables ? leave_file_code(&journey) : leave_generated_code(&journey);
	while (result == WALK_GOES_ON);

	// The chain belongs to the registers that the walk began with.
	if (journey.frame.pc != walk->pc || journey.frame.registers[cpu->sp] != walk->registers[cpu->sp])
		walk->chain_count = 0;
	walk->pc = journey.frame.pc;
	walk->known = journey.frame.known;
	memcpy(walk->registers, journey.frame.registers, sizeof walk->registers);
	return result;
}
