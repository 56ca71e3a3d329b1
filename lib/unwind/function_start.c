#include "unwind/function_start.h"

#include "base/vec.h"
#include "unwind/instruction.h"
#include "unwind/landmarks.h"

enum {
	FARTHEST_START = 32768, // bytes before the call
	FARTHEST_END = 8192,    // and after it
	LONGEST_PROLOGUE = 48,  // instructions
	MOST_STARTS_TRIED = 16,
	STACK_ALIGNMENT = 16,
};

// Whether the straight run from `at` takes room on the stack before it calls or leaves.
static bool opens_frame(const struct trace *trace, uint64_t at)
{
	for (unsigned count = 0; count < LONGEST_PROLOGUE; count++) {
		struct instruction instruction = instruction_of(trace->file, trace->cpu, at);
		for (const struct effect *effect = instruction.effects;
		     effect < instruction.effects + instruction.effect_count; effect++)
			if (effect->kind == EFFECT_ADD && effect->subject == trace->cpu->sp)
				return effect->base == trace->cpu->sp && effect->offset < 0;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
			return false;
		at += instruction.size;
	}
	return false;
}

// A place inside a frame would give a depth one word off the alignment, as the return address is not counted.
static bool is_sound_call_frame(const struct cpu *cpu, const struct rule *rule)
{
	return rule->cfa.base != cpu->sp || rule->cfa.offset % STACK_ALIGNMENT == 0;
}

// The function's end is not known either. Reading on past it can spoil a trace, so that is the second try.
static bool trace_from(struct trace *trace, uint64_t start, struct site site, struct rule *rule)
{
	return site.rel_addr >= start &&
	       (trace_from_start(trace, start, 0, site, rule) ||
	        trace_from_start(trace, start, site.rel_addr - start + FARTHEST_END, site, rule));
}

bool rule_from_unnamed_start(struct trace *trace, struct site site, struct rule *rule)
{
	struct site call = {site.rel_addr, .is_return = true, .lacks_fp = site.lacks_fp};
	if (!trace_can_decode(trace->cpu) ||
	    (!site.is_return && !trace_to_call(trace, site.rel_addr, &call.rel_addr)))
		return false;
	// x86 code that is decoded from any byte falls into step within a few instructions.
	VEC(uint64_t) starts = {0};
	bool may_start = true;
	for (uint64_t at = call.rel_addr - MIN(call.rel_addr, FARTHEST_START); at < call.rel_addr;
	     trace->step_count++) {
		struct instruction instruction = instruction_of(trace->file, trace->cpu, at);
		// Linkers fill the space between sections with zeros, which decode two at a time.
		if (may_start && trace->cpu->arch == PC_ARCH_X86_64 && CODE_IS(trace->file, at, "\0"))
			instruction = (struct instruction){.size = 1, .is_padding = true};
		if (may_start && !instruction.is_padding)
			vec_push(&starts, at);
		if (!instruction.is_padding)
			may_start = instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH;
		at += instruction.size;
	}
	bool is_found = false;
	for (unsigned tried = 0; starts.count && !is_found && tried < MOST_STARTS_TRIED;) {
		uint64_t start = starts.items[--starts.count];
		if (!opens_frame(trace, start))
			continue;
		tried++;
		is_found = trace_from(trace, start, call, rule) && is_sound_call_frame(trace->cpu, rule) &&
		           (site.is_return || trace_from(trace, start, site, rule));
	}
	vec_deinit(&starts);
	return is_found;
}
