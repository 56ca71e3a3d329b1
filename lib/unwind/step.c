#include "unwind/step.h"

struct step {
	const struct cpu *cpu;
	const pc_walk *walk;
	const struct machine *frame;
	const uint64_t *cfa; // NULL until it is known
};

bool stack_read(const pc_walk *walk, uint64_t abs_addr, size_t size, uint64_t *value)
{
	*value = 0;
	for (const pc_memory *copy = walk->memory; copy && copy < walk->memory + walk->memory_count; copy++) {
		uint64_t offset = abs_addr - copy->abs_addr;
		if (offset >= copy->length || copy->length - offset < size)
			continue;
		if (size == sizeof *value)
			memcpy(value, copy->bytes + offset, sizeof *value); // one load, where the other is a call
		else
			memcpy(value, copy->bytes + offset, size);
		return true;
	}
	return walk->read && walk->read(walk->read_context, abs_addr, value, size);
}

static inline enum step_result fetch(const struct step *step, const struct place *place, uint64_t *value)
{
	if (place->kind == PLACE_VALUE || place->kind == PLACE_AT) {
		if (place->base == BASE_CFA && step->cfa)
			*value = *step->cfa;
		else if (machine_knows(step->frame, place->base))
			*value = step->frame->registers[place->base];
		else
			return STEP_NO_REGISTER;
		*value += (uint64_t)(int64_t)place->offset;
	} else if (place->kind == PLACE_VALUE_OF || place->kind == PLACE_AT_RESULT) {
		struct span expression = {place->expression, place->expression_size};
		enum step_result result =
			expression_evaluate(step->cpu, step->walk, step->frame, expression, step->cfa, value);
		if (result != STEP_DONE)
			return result;
	} else {
		return STEP_INVALID;
	}
	if (place->kind == PLACE_VALUE || place->kind == PLACE_VALUE_OF)
		return STEP_DONE;
	return stack_read(step->walk, *value, step->cpu->word_size, value) ? STEP_DONE : STEP_NO_MEMORY;
}

static enum step_result find_cfa(const struct step *step, const struct rule *rule, uint64_t *cfa)
{
	enum step_result result = fetch(step, &rule->cfa, cfa);
	unsigned fp = step->cpu->fp;
	if (result != STEP_NO_REGISTER || !(rule->flags & RULE_KEEPS_RECORD) || !machine_knows(step->frame, fp))
		return result;
	// The stack pointer was lost on the way here, but the rule tells where in the frame the record is.
	*cfa = step->frame->registers[fp] - (uint64_t)(int64_t)rule->registers[fp].offset;
	return STEP_DONE;
}

enum step_result step_by_rule(const struct cpu *cpu, const pc_walk *walk, const struct rule *rule,
                              const struct machine *frame, struct machine *caller)
{
	struct step step = {cpu, walk, frame, NULL};
	uint64_t cfa;
	enum step_result result = find_cfa(&step, rule, &cfa);
	if (result != STEP_DONE)
		return result;
	step.cfa = &cfa;
	*caller = *frame;
	result = fetch(&step, &rule->return_address, &caller->pc);
	if (result != STEP_DONE)
		return result;

	caller->registers[cpu->sp] = cfa;
	caller->known = ((frame->known & cpu->preserved) | REGISTER_BIT(cpu->sp)) & ~rule->changed;
	for (uint32_t left = rule->changed; left; left &= left - 1) {
		unsigned number = (unsigned)__builtin_ctz(left);
		if (fetch(&step, &rule->registers[number], &caller->registers[number]) == STEP_DONE)
			caller->known |= REGISTER_BIT(number);
	}
	// The caller's own return address is wherever it saved it.
	if (cpu->link != NO_REGISTER && !(rule->flags & RULE_INTERRUPTS))
		caller->known &= ~REGISTER_BIT(cpu->link);
	return STEP_DONE;
}
