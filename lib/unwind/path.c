#include "unwind/path.h"

static const struct value unknown = {.kind = PLACE_UNKNOWN};

struct path path_at(uint64_t rel_addr)
{
	struct path path = {.rel_addr = rel_addr, .anchor = unknown};
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		path.registers[number] = original(number);
	return path;
}

struct value path_load(const struct path *path, struct value address)
{
	if (address.kind != PLACE_VALUE)
		return unknown;
	for (unsigned i = 0; i < path->slot_count; i++)
		if (value_equal(path->slots[i].address, address))
			return path->slots[i].contents;
	return path->slot_count == MOST_SLOTS ? unknown : (struct value){PLACE_AT, address.base, address.offset};
}

// Only stores that could bear on the caller's frame are kept. Others go to the function's own variables.
static void path_store(struct path *path, const struct cpu *cpu, const struct effect *effect)
{
	struct value address = value_plus(path->registers[effect->base], effect->offset);
	struct value contents = effect->subject == NO_REGISTER ? unknown : path->registers[effect->subject];
	if (address.kind != PLACE_VALUE)
		return;
	for (unsigned i = 0; i < path->slot_count; i++) {
		if (value_equal(path->slots[i].address, address)) {
			path->slots[i].contents = contents;
			return;
		}
	}
	bool is_stack = effect->base == cpu->sp || address.base == path->registers[cpu->sp].base;
	bool is_push = effect->base == cpu->sp && effect->offset < 0;
	bool is_callers =
		effect->subject == cpu->link || (cpu->preserved >> effect->subject % PC_REGISTER_COUNT & 1);
	bool matters = is_push || (is_callers ? contents.kind != PLACE_UNKNOWN : contents.kind == PLACE_VALUE);
	if (is_stack && matters && path->slot_count < MOST_SLOTS)
		path->slots[path->slot_count++] = (struct slot){address, contents};
}

static void path_clobber(struct path *path, uint32_t registers)
{
	for (; registers; registers &= registers - 1)
		path->registers[__builtin_ctz(registers)] = unknown;
}

void path_note_call(struct path *path, const struct cpu *cpu)
{
	struct value sp = path->registers[cpu->sp];
	if (!path->has_called || (sp.base == path->sp_at_call.base && sp.offset > path->sp_at_call.offset))
		path->sp_at_call = sp;
	path->has_called = true;
	path_clobber(path, ~(cpu->preserved | REGISTER_BIT(cpu->sp)));
}

// Aligning the stack makes its address unknown, but what is stored there afterwards can still be followed.
// Only the first such stack gets a name.
static void path_lose_sp(struct path *path, const struct cpu *cpu)
{
	if (!path->has_lost_sp)
		path->registers[cpu->sp] = original(BASE_LOST_SP);
	path->has_lost_sp = true;
}

void path_execute(struct path *path, const struct cpu *cpu, const struct instruction *instruction)
{
	struct value *sp = &path->registers[cpu->sp];
	for (unsigned i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value sum = value_plus(path->registers[effect->base], effect->offset);
		if (effect->kind == EFFECT_STORE)
			path_store(path, cpu, effect);
		else
			path->registers[effect->subject] = effect->kind == EFFECT_ADD ? sum : path_load(path, sum);
		if (sp->kind == PLACE_AT && path->anchor.kind == PLACE_UNKNOWN) {
			path->anchor = *sp;
			*sp = original(BASE_CFA);
		}
	}
	path_clobber(path, instruction->clobbered);
	if (sp->kind == PLACE_UNKNOWN)
		path_lose_sp(path, cpu);
	path->is_after_call = instruction->flow == FLOW_CALL;
	if (path->is_after_call)
		path_note_call(path, cpu);
	path->rel_addr =
		instruction->flow == FLOW_JUMP ? instruction->target : path->rel_addr + instruction->size;
}
