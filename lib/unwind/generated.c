// Leaving code of which nothing is known, above all what a program generated: it has no tables, and its
// instructions are not at hand.
#include "unwind/walk.h"

enum {
	MOST_BYTES_SEARCHED = 4096
};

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

// Whether the frame pointer could be the address of a record in the last frame.
static bool has_plausible_record(const struct walk *walk)
{
	const struct machine *frame = &walk->frame;
	const struct cpu *cpu = walk->cpu;
	uint64_t fp = frame->registers[cpu->fp];
	// Where a record has lost the stack pointer, the register still holds a bound that lies below.
	return machine_knows(frame, cpu->fp) && fp % cpu->word_size == 0 && fp >= frame->registers[cpu->sp];
}

static bool could_be_return_address(const struct walk *walk, uint64_t word)
{
	struct code code;
	return walk_find_code(walk, word & walk->address_mask, true, &code) &&
	       (!code.tables || tables_could_return_to(code.tables, code.rel_addr, true));
}

// Code that keeps no record, or is in its prologue or epilogue, leaves the frame pointer at an outer frame's.
// Its own return address then lies on the way there. So may a stale one, so a find proves nothing, but
// finding none proves that no frame is passed over. That is remembered for call sites, which are met again
// and again.
static bool may_lack_record(const struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t site = hash_mix(walk->request->pid, walk->frame.pc);
	uint64_t *proven = &walk->sites_with_record[site % SITES_WITH_RECORD];
	if (!machine_knows(&walk->frame, cpu->sp) || (walk->history.is_return && *proven == site))
		return false;
	uint64_t sp = walk->frame.registers[cpu->sp], word;
	uint64_t size = MIN(walk->frame.registers[cpu->fp] - sp, MOST_BYTES_SEARCHED);
	for (uint64_t offset = 0; offset < size; offset += cpu->word_size) {
		if (!stack_read(walk->request, sp + offset, cpu->word_size, &word))
			return false;
		if (could_be_return_address(walk, word))
			return true;
	}
	if (walk->history.is_return)
		*proven = site;
	return false;
}

uint32_t walk_follow_assumed_record(struct walk *walk, const struct rule *rule)
{
	if (!has_plausible_record(walk))
		return PC_WALK_STUCK;
	if (!may_lack_record(walk))
		return walk_follow_rule(walk, rule);
	struct rule marked = *rule;
	marked.flags |= RULE_MAY_SKIP;
	return walk_follow_rule(walk, &marked);
}

uint32_t walk_leave_generated_code(struct walk *walk)
{
	struct rule stub;
	if (walk->history.callee_is_python && is_python_stub(walk, &stub))
		return walk_follow_rule(walk, &stub);
	uint32_t result = walk_follow_assumed_record(walk, walk->record_rule);
	bool is_stub = result == PC_WALK_STUCK && !walk->history.is_return &&
	               (is_frameless_stub(walk, &stub) || is_python_stub(walk, &stub));
	return is_stub ? walk_follow_rule(walk, &stub) : result;
}
