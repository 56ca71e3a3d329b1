// Leaving code of which nothing is known, above all what a program generated: it has no tables, and its
// instructions are not at hand.
#include "unwind/walk.h"

enum {
	WEIGHT_OF_A_DOUBT = 6, // in frames that are seen to have a record
	MOST_TRUST = 4096,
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

static bool holds_return_address(const struct walk *walk, uint64_t slot)
{
	struct code code;
	uint64_t word;
	return slot < walk->frame.registers[walk->cpu->fp] &&
	       stack_read(walk->request, slot, walk->cpu->word_size, &word) &&
	       walk_find_code(walk, word & walk->address_mask, true, &code) &&
	       (!code.tables || tables_could_return_to(code.tables, code.rel_addr, true));
}

// A function that keeps no record has its return address at one distance from sp, every time. Stale addresses
// come and go, so each call site remembers which slots have never held anything else.
static bool has_steady_return_address(const struct walk *walk, uint64_t sp)
{
	uint64_t key = hash_mix(walk->request->pid, walk->frame.pc);
	struct call_site_slots *site = &walk->evidence->sites[key % CALL_SITES_KEPT];
	if (site->key != key)
		*site = (struct call_site_slots){key, UINT64_MAX};
	// Calls are made with an aligned stack, which leaves every second word.
	for (uint64_t left = site->steady; left; left &= left - 1) {
		unsigned index = (unsigned)__builtin_ctzll(left);
		if (!holds_return_address(walk, (sp | STACK_ALIGNMENT / 2) + index * STACK_ALIGNMENT))
			site->steady &= ~(UINT64_C(1) << index);
	}
	return site->steady;
}

// A frame that lives long keeps its stale addresses too: a few in a hundred of a JVM's do. So where nearly
// all of a process's frames are seen to have records, its compiler is believed to give one to each.
static bool weigh_doubt(const struct walk *walk, bool is_doubtful)
{
	uint64_t pid = walk->request->pid;
	struct process_trust *process = &walk->evidence->processes[pid % PROCESSES_KEPT];
	if (process->pid != pid)
		*process = (struct process_trust){pid};
	process->trust =
		is_doubtful ? MAX(process->trust - WEIGHT_OF_A_DOUBT, 0) : MIN(process->trust + 1, MOST_TRUST);
	return is_doubtful && !process->trust;
}

// Code that keeps no record, or is in its prologue or epilogue, leaves the frame pointer at an outer frame's.
// Its own return address then lies on the way there. So may a stale one, so that is reason only for a mark.
static bool may_lack_record(const struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	if (!machine_knows(&walk->frame, cpu->sp))
		return false;
	uint64_t sp = walk->frame.registers[cpu->sp];
	if (!walk->history.is_return &&
	    (holds_return_address(walk, sp) || holds_return_address(walk, sp + cpu->word_size)))
		return true;
	return weigh_doubt(walk, has_steady_return_address(walk, sp));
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
