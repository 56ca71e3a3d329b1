#include "unwind/function_start.h"

#include "base/vec.h"
#include "unwind/instruction.h"
#include "unwind/landmarks.h"

enum {
	FARTHEST_START = 65536, // bytes before the call
	LONGEST_PROLOGUE = 48,  // instructions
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

// From a place inside a frame, the depth at a call is a word off the alignment, as no return address is
// counted.
static bool has_sound_frame_at(struct trace *trace, uint64_t start, struct site call, struct rule *rule)
{
	return call.rel_addr > start && trace_from_start(trace, start, TRACE_UNKNOWN_SIZE, call, rule) &&
	       (rule->cfa.base != trace->cpu->sp || rule->cfa.offset % STACK_ALIGNMENT == 0);
}

// Whether `at` only pushes the arguments of a call, in a frame that began earlier.
static bool is_inside_frame(struct trace *trace, uint64_t at)
{
	struct site call = {.is_return = true};
	struct rule rule;
	return trace_to_call(trace, at, &call.rel_addr) &&
	       (call.rel_addr < at || (trace_from_start(trace, at, 0, call, &rule) &&
	                               rule.cfa.base == trace->cpu->sp && rule.cfa.offset % STACK_ALIGNMENT));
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
	// Only the nearest start is tried. An earlier function could take this one's blocks for its switch's
	// cases.
	while (starts.count &&
	       (!opens_frame(trace, *vec_last(&starts)) || is_inside_frame(trace, *vec_last(&starts))))
		starts.count--;
	uint64_t start = starts.count ? *vec_last(&starts) : UINT64_MAX;
	vec_deinit(&starts);
	return start <= site.rel_addr && has_sound_frame_at(trace, start, call, rule) &&
	       (site.is_return || trace_from_start(trace, start, TRACE_UNKNOWN_SIZE, site, rule));
}
