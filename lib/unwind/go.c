#include "unwind/go.h"

#include "base/text.h"
#include "unwind/instruction.h"
#include "unwind/trace.h"

enum {
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_SP = 1 << 1,
};

static bool is_named(const struct go_function *function, const char *name)
{
	return text_equal(text_after(function->name, "runtime."), name);
}

// A frame begins with the caller's frame pointer, once the prologue has come to that.
static struct rule x86_64_rule(const struct objfile *file, const struct cpu *cpu, struct site site,
                               int64_t depth)
{
	struct rule rule = rule_at_entry(cpu);
	rule.cfa = place_value(cpu->sp, depth + 8);
	struct instruction next = {0};
	if (!site.is_return)
		next = instruction_of_x86_64(file, site.rel_addr);
	bool is_saving =
		next.effect_count && next.effects[0].kind == EFFECT_STORE && next.effects[0].subject == cpu->fp;
	if (depth && !is_saving) {
		rule.registers[cpu->fp] = place_at(BASE_CFA, -16);
	}
	if (site.is_return)
		rule.flags = depth ? RULE_KEEPS_RECORD : RULE_CALLERS_RECORD;
	return rule;
}

// A frame ends with the return address, and has the caller's frame pointer just below that.
static struct rule arm64_rule(const struct cpu *cpu, struct site site, int64_t depth, bool is_injected)
{
	struct rule rule = rule_at_entry(cpu);
	// The signal handler that fakes a call saves the link register in two more words.
	int64_t size = depth + (is_injected ? 16 : 0);
	rule.cfa = place_value(cpu->sp, size);
	if (is_injected)
		rule.registers[cpu->link] = place_at(BASE_CFA, -16);
	if (depth) {
		rule.return_address = place_at(BASE_CFA, -size);
		rule.registers[cpu->fp] =
			site.is_return ? place_at(BASE_CFA, -size - 8) : (struct place){.kind = PLACE_UNKNOWN};
	}
	return rule;
}

bool go_rule(const struct go_table *table, const struct objfile *file, const struct cpu *cpu,
             struct site site, struct rule *rule)
{
	struct go_function function;
	if (!go_table_function(table, site.inside, &function))
		return false;
	// How far the stack pointer is below where it was at the function's start.
	int64_t depth = go_table_value(table, function.depth_program, site.inside - function.start);
	if (depth < 0)
		return false;
	// The scheduler starts its stack afresh in these two. The goroutine may by now be running elsewhere.
	bool leaves_goroutine =
		site.is_return && (is_named(&function, "mcall") || is_named(&function, "morestack"));
	if (leaves_goroutine || ((function.flags & FLAG_TOP_FRAME) && !is_named(&function, "sigtramp"))) {
		*rule = (struct rule){.flags = RULE_ROOT};
		return true;
	}
	// A new thread has its parent's frame pointer.
	bool is_clone = is_named(&function, "clone");
	if ((function.flags & FLAG_WRITES_SP) && !is_clone) {
		// Once the stack is switched, the frame pointer is the only link to the goroutine's.
		if (site.is_return || !trace_from_start(&(struct trace){file, cpu}, function.start, 0, site, rule)) {
			*rule = rule_of_record(cpu);
			rule->flags |= depth ? 0 : RULE_CALLERS_RECORD;
		}
		return true;
	}
	bool is_injected = is_named(&function, "asyncPreempt") || is_named(&function, "sigpanic");
	*rule = cpu->arch == PC_ARCH_ARM64 ? arm64_rule(cpu, site, depth, is_injected)
	                                   : x86_64_rule(file, cpu, site, depth);
	rule->flags |= (is_injected ? RULE_INTERRUPTS : 0) | (is_clone ? RULE_ROOT_IF_LAST : 0);
	return true;
}
