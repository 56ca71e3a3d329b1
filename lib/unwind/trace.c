#include "unwind/trace.h"

#include "base/hash.h"
#include "unwind/instruction.h"

enum {
	MOST_SLOTS = 24,
	MOST_STEPS_TO_RETURN = 4096,
	MOST_STEPS_FROM_START = 32768,
	MOST_WAITING = 1024,
	LONGEST_STARTUP = 64,             // instructions
	BASE_LOST_SP = PC_REGISTER_COUNT, // no place can have it as a base
};

// A `struct place` without an expression, as paths are copied at every branch.
struct value {
	uint8_t kind, base;
	int32_t offset;
};

// The machine at some point along a path, in terms of the registers where the path began.
struct path {
	uint64_t rel_addr;
	struct value registers[PC_REGISTER_COUNT];
	struct slot {
		struct value address, contents;
	} slots[MOST_SLOTS];
	unsigned slot_count;
	// Code that aligns its stack keeps the old pointer in memory. Once sp is loaded from there, that
	// word is the anchor, and is called BASE_CFA.
	struct value anchor;
	bool has_lost_sp, has_called, is_after_call;
	struct value sp_at_call; // the highest
};

struct tracer {
	const struct objfile *file;
	const struct cpu *cpu;
	VEC(struct path) waiting, after_calls;
	struct map visited; // from a rel_addr to the stack pointer there
};

static const struct value unknown = {.kind = PLACE_UNKNOWN};

static void tracer_deinit(struct tracer *tracer)
{
	vec_deinit(&tracer->waiting);
	vec_deinit(&tracer->after_calls);
	map_deinit(&tracer->visited);
}

static bool can_decode(const struct cpu *cpu)
{
	return cpu->arch == PC_ARCH_X86_64 || cpu->arch == PC_ARCH_ARM64;
}

static uint64_t value_bits(struct value value)
{
	return (uint64_t)value.kind << 40 | (uint64_t)value.base << 32 | (uint32_t)value.offset;
}

static bool value_equal(struct value a, struct value b)
{
	return value_bits(a) == value_bits(b);
}

static struct value original(unsigned number)
{
	return (struct value){PLACE_VALUE, (uint8_t)number, 0};
}

static struct value value_plus(struct value value, int64_t offset)
{
	if (value.kind != PLACE_VALUE)
		return offset ? unknown : value;
	offset += value.offset;
	return offset == (int32_t)offset ? (struct value){PLACE_VALUE, value.base, (int32_t)offset} : unknown;
}

static struct place place_of_value(struct value value)
{
	return place_of(value.kind, value.base, value.offset);
}

static struct path path_at(uint64_t rel_addr)
{
	struct path path = {.rel_addr = rel_addr, .anchor = unknown};
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		path.registers[number] = original(number);
	return path;
}

static struct value path_load(const struct path *path, struct value address)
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

static void path_note_call(struct path *path, const struct cpu *cpu)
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

static void path_execute(struct path *path, const struct cpu *cpu, const struct instruction *instruction)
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

// Executes one instruction, and queues its other ways on. Returns whether this path goes on.
static bool advance(struct tracer *tracer, struct path *path, const struct instruction *instruction)
{
	path_execute(path, tracer->cpu, instruction);
	if (instruction->flow == FLOW_BRANCH && tracer->waiting.count < MOST_WAITING) {
		vec_push(&tracer->waiting, *path);
		vec_last(&tracer->waiting)->rel_addr = instruction->target;
	}
	if (instruction->flow == FLOW_CALL && tracer->after_calls.count < MOST_WAITING)
		vec_push(&tracer->after_calls, *path);
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_JUMP ||
	       instruction->flow == FLOW_BRANCH;
}

// Paths go on past a call only once the others have run out.
static bool take_path(struct tracer *tracer, struct path *path)
{
	if (tracer->waiting.count)
		*path = tracer->waiting.items[--tracer->waiting.count];
	else if (tracer->after_calls.count)
		*path = tracer->after_calls.items[--tracer->after_calls.count];
	else
		return false;
	return true;
}

static bool visit(struct tracer *tracer, const struct path *path)
{
	struct map_slot *slot = map_insert(&tracer->visited, path->rel_addr);
	if (slot->number)
		return false;
	slot->number = value_bits(path->registers[tracer->cpu->sp]);
	return true;
}

// The rule that a path gives as it leaves its function.
static bool rule_at_exit(const struct cpu *cpu, const struct path *path, unsigned popped_bytes,
                         struct rule *rule)
{
	struct value sp = path->registers[cpu->sp];
	bool is_pushed = cpu->link == NO_REGISTER;
	struct value return_address = is_pushed ? path_load(path, sp) : path->registers[cpu->link];
	if (sp.kind != PLACE_VALUE || return_address.kind == PLACE_UNKNOWN ||
	    (sp.base == cpu->sp && sp.offset < 0))
		return false;
	// A function that calls has a frame to take down. With none, the path has run into the next function.
	if (path->has_called && sp.base == path->sp_at_call.base && sp.offset <= path->sp_at_call.offset)
		return false;
	sp = value_plus(sp, (is_pushed ? cpu->word_size : 0) + popped_bytes);

	bool is_anchored = path->anchor.kind != PLACE_UNKNOWN;
	struct value values[PC_REGISTER_COUNT + 1];
	memcpy(values, path->registers, sizeof path->registers);
	values[PC_REGISTER_COUNT] = return_address;
	*rule = (struct rule){.flags = RULE_NEEDS_PROOF, .cfa = place_of_value(is_anchored ? path->anchor : sp)};
	for (unsigned number = 0; number <= PC_REGISTER_COUNT; number++) {
		struct place place = place_of_value(values[number]);
		if (!is_anchored && place.kind == PLACE_AT && place.base == sp.base)
			place = place_at(BASE_CFA, (int64_t)place.offset - sp.offset);
		if (number == PC_REGISTER_COUNT)
			rule->return_address = place;
		else if ((cpu->preserved & REGISTER_BIT(number)) && !value_equal(values[number], original(number)))
			rule->registers[number] = place;
	}
	if (is_anchored)
		rule->registers[cpu->sp] = place_of_value(sp);
	return rule->cfa.kind != PLACE_UNKNOWN;
}

static bool rules_agree(const struct rule *a, const struct rule *b)
{
	// One exit may go by the frame pointer and another by the stack pointer.
	return a->cfa.base != b->cfa.base || a->cfa.offset == b->cfa.offset;
}

enum trace_result trace_to_return(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr,
                                  bool is_after_call, struct rule *rule)
{
	if (!can_decode(cpu))
		return TRACE_FAILED;
	SCOPED(tracer) tracer = {file, cpu};
	struct path path = path_at(rel_addr);
	if (is_after_call)
		path_note_call(&path, cpu);
	enum trace_result result = TRACE_FAILED;
	do {
		while (tracer.visited.count < MOST_STEPS_TO_RETURN && visit(&tracer, &path)) {
			struct instruction instruction = instruction_of(file, cpu, path.rel_addr);
			if (advance(&tracer, &path, &instruction))
				continue;
			struct rule found;
			if (instruction.flow != FLOW_LEAVE || !rule_at_exit(cpu, &path, instruction.popped_bytes, &found))
				break;
			if (result == TRACE_FAILED)
				*rule = found;
			if (!path.has_called)
				return TRACE_CERTAIN;
			if (!rules_agree(rule, &found))
				return TRACE_FAILED;
			result = TRACE_PAST_CALLS;
			break;
		}
	} while (take_path(&tracer, &path));
	return result;
}

// Where the value that a register had at the function's start is now.
static struct place place_of_original(const struct cpu *cpu, const struct path *path, unsigned number)
{
	int64_t cfa = rule_at_entry(cpu).cfa.offset;
	for (const struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++)
		if (slot->address.base == cpu->sp && value_equal(slot->contents, original(number)))
			return place_at(BASE_CFA, slot->address.offset - cfa);
	return (struct place){.kind = value_equal(path->registers[number], original(number)) ? PLACE_SAME
	                                                                                     : PLACE_UNKNOWN};
}

// The rule at the end of a path that began at the function's start.
static bool rule_since_start(const struct cpu *cpu, const struct path *path, unsigned base, struct rule *rule)
{
	struct value value = path->registers[base];
	if (value.kind != PLACE_VALUE || value.base != cpu->sp || value.offset > 0)
		return false;
	*rule = rule_at_entry(cpu);
	rule->flags = RULE_NEEDS_PROOF;
	rule->cfa = place_value(base, (int64_t)rule->cfa.offset - value.offset);
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		if (cpu->preserved & REGISTER_BIT(number))
			rule->registers[number] = place_of_original(cpu, path, number);
	// Code that takes its return address off the stack, to push things under it, has no ordinary frame.
	if (cpu->link == NO_REGISTER)
		return value_equal(path_load(path, original(cpu->sp)), (struct value){PLACE_AT, cpu->sp, 0}) ||
		       path->slot_count == MOST_SLOTS;
	struct place link = place_of_original(cpu, path, cpu->link);
	if (link.kind != PLACE_SAME)
		rule->return_address = link;
	return link.kind != PLACE_UNKNOWN;
}

// The search of one function for an address.
struct search {
	uint64_t start, size, goal;
	bool is_found, sp_varies, has_switch;
	struct path found, at_switch;
	VEC(uint64_t) block_ends;
};

static void search_deinit(struct search *search)
{
	vec_deinit(&search->block_ends);
}

// Goes on after the goal is found, as an alloca anywhere may lie on the way that the thread really took.
static void search_along(struct tracer *tracer, struct search *search, struct path *path)
{
	const struct value *sp = &path->registers[tracer->cpu->sp];
	bool is_straight_from_call = path->is_after_call;
	while (path->rel_addr - search->start < search->size && visit(tracer, path)) {
		uint64_t here = path->rel_addr;
		if (here == search->goal) {
			search->found = *path;
			search->is_found = true;
		}
		struct instruction instruction = instruction_of(tracer->file, tracer->cpu, here);
		bool goes_on = advance(tracer, path, &instruction);
		search->sp_varies |= sp->kind != PLACE_VALUE || sp->base != tracer->cpu->sp;
		is_straight_from_call &= instruction.is_padding;
		if (instruction.flow == FLOW_COMPUTED_JUMP && !search->has_switch && sp->offset < 0) {
			search->at_switch = *path;
			search->has_switch = true;
		}
		if (instruction.flow == FLOW_JUMP || (!goes_on && instruction.flow != FLOW_CALL))
			vec_push(&search->block_ends, here + instruction.size);
		if (!goes_on)
			return;
	}
	// Two depths at one place mean a loop that pushes, unless one way there is a call that does not return.
	struct map_slot *join = map_find(&tracer->visited, path->rel_addr);
	search->sp_varies |= join && join->number != value_bits(*sp) && !is_straight_from_call;
}

// A jump inside a frame to a computed address is a switch. Its cases are the blocks not reached otherwise.
static bool take_case(struct tracer *tracer, struct search *search, struct path *path)
{
	while (search->has_switch && search->block_ends.count) {
		uint64_t rel_addr = search->block_ends.items[--search->block_ends.count];
		struct instruction first;
		while ((first = instruction_of(tracer->file, tracer->cpu, rel_addr)).is_padding)
			rel_addr += first.size;
		if (!map_find(&tracer->visited, rel_addr)) {
			*path = search->at_switch;
			path->rel_addr = rel_addr;
			return true;
		}
	}
	return false;
}

bool trace_from_start(const struct objfile *file, const struct cpu *cpu, uint64_t start, uint64_t size,
                      struct site site, struct rule *rule)
{
	if (!can_decode(cpu))
		return false;
	SCOPED(tracer) tracer = {file, cpu};
	SCOPED(search) search = {start, size, site.rel_addr};
	struct path path = path_at(start);
	do {
		search_along(&tracer, &search, &path);
		if (tracer.visited.count > MOST_STEPS_FROM_START)
			return false;
	} while (take_path(&tracer, &path) || take_case(&tracer, &search, &path));
	return search.is_found && ((!site.lacks_fp && rule_since_start(cpu, &search.found, cpu->fp, rule)) ||
	                           (!search.sp_varies && rule_since_start(cpu, &search.found, cpu->sp, rule)));
}

bool trace_is_startup(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr)
{
	uint64_t at = objfile_entry(file);
	if (!at || !can_decode(cpu) || rel_addr - at > LONGEST_STARTUP * 16)
		return false;
	// Some linkers give a library the start of its code as an entry point, so what is there must be checked.
	// No function destroys its caller's frame pointer, so after that even a return is never reached.
	bool has_called = false, may_have_saved_fp = false, has_destroyed_fp = false;
	for (unsigned count = 0; count < LONGEST_STARTUP; count++) {
		struct instruction instruction = instruction_of(file, cpu, at);
		at += instruction.size;
		has_called |= instruction.flow == FLOW_CALL;
		for (unsigned i = 0; i < instruction.effect_count; i++)
			may_have_saved_fp |=
				instruction.effects[i].subject == cpu->fp || instruction.effects[i].base == cpu->fp;
		has_destroyed_fp |=
			!may_have_saved_fp && !has_called && (instruction.clobbered & REGISTER_BIT(cpu->fp));
		if (instruction.flow == FLOW_STOP || instruction.flow == FLOW_COMPUTED_JUMP ||
		    (has_called && instruction.is_padding) || (has_destroyed_fp && instruction.flow == FLOW_LEAVE))
			return has_called && rel_addr < at;
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL)
			return false;
	}
	return false;
}
