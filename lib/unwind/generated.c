// Leaving code that a program generated. It has no tables, and its instructions are not at hand.
#include "unwind/walk.h"

// The code that a rule's return address is in, if that is a file's, without taking the step.
static bool peek_caller(const struct walk *walk, const struct rule *rule, struct code *code)
{
	struct machine caller;
	return step_by_rule(walk->cpu, walk->request, rule, &walk->frame, &caller) == STEP_DONE &&
	       walk_find_code(walk, caller.pc, true, code) && code->tables;
}

// CPython names its functions to profilers by calling each through a generated stub. On x86-64 its frame
// is two words, and only in some versions are they a record.
static bool is_python_stub(const struct walk *walk, struct rule *rule)
{
	const struct cpu *cpu = walk->cpu;
	if (cpu->arch != PC_ARCH_X86_64 || walk->frame.registers[cpu->sp] % 16)
		return false;
	*rule = rule_at_entry(cpu);
	rule->flags = RULE_NEEDS_PROOF;
	rule->cfa.offset += 8;
	if (machine_knows(&walk->frame, cpu->fp) &&
	    walk->frame.registers[cpu->fp] == walk->frame.registers[cpu->sp])
		rule->registers[cpu->fp] = place_at(BASE_CFA, -16);
	rule_finish(rule, cpu);
	struct code code;
	return peek_caller(walk, rule, &code) && tables_are_cpythons(code.tables);
}

// A stub with no frame at all: the stack is aligned as only a call leaves it, and on top is the address
// after a call that can reach generated code.
static bool is_frameless_stub(const struct walk *walk, struct rule *rule)
{
	*rule = rule_at_entry(walk->cpu);
	rule->flags = RULE_NEEDS_PROOF;
	struct code code;
	return walk->cpu->arch == PC_ARCH_X86_64 && walk->frame.registers[PC_X86_64_RSP] % 16 == 8 &&
	       peek_caller(walk, rule, &code) && tables_could_return_to(code.tables, code.rel_addr, true);
}

uint32_t walk_leave_generated_code(struct walk *walk)
{
	struct rule stub;
	if (walk->history.callee_is_python && is_python_stub(walk, &stub))
		return walk_follow_rule(walk, &stub);
	uint32_t result =
		walk_has_plausible_record(walk) ? walk_follow_rule(walk, walk->record_rule) : PC_WALK_STUCK;
	bool is_stub = result == PC_WALK_STUCK && !walk->history.is_return &&
	               (is_frameless_stub(walk, &stub) || is_python_stub(walk, &stub));
	return is_stub ? walk_follow_rule(walk, &stub) : result;
}
