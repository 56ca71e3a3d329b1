#include "unwind/shortcut.h"

enum {
	FETCHED_SIZE = 8192 // of the stack, before the walk
};

enum shortcut_kind {
	SHORTCUT_NONE,
	SHORTCUT_FROM_SP,
	SHORTCUT_FROM_FP,
	SHORTCUT_LEAF, // from sp, with the return address still in the link register
	SHORTCUT_ROOT,
};

static enum shortcut_kind kind_of_rule(const struct cpu *cpu, const struct rule *rule, bool is_return)
{
	if (!rule || (rule->flags & (RULE_INTERRUPTS | RULE_NOT_CALLED | RULE_PLANTED | RULE_NEEDS_PROOF |
	                             RULE_ASSUMES_RECORD)))
		return SHORTCUT_NONE;
	if ((rule->flags & RULE_CALLERS_RECORD) && (rule->flags & RULE_KEEPS_RECORD))
		return SHORTCUT_NONE;
	if (rule->flags & RULE_ROOT)
		return SHORTCUT_ROOT;
	struct place fp = rule->registers[cpu->fp];
	if ((rule->changed & REGISTER_BIT(cpu->sp)) ||
	    (fp.kind != PLACE_SAME && !(place_is(fp, PLACE_AT, BASE_CFA) && fp.offset)))
		return SHORTCUT_NONE;
	bool from_sp = place_is(rule->cfa, PLACE_VALUE, cpu->sp);
	if (place_is(rule->return_address, PLACE_AT, BASE_CFA))
		return from_sp                                     ? SHORTCUT_FROM_SP
		       : place_is(rule->cfa, PLACE_VALUE, cpu->fp) ? SHORTCUT_FROM_FP
		                                                   : SHORTCUT_NONE;
	bool is_linked = place_is(rule->return_address, PLACE_VALUE, cpu->link) && !rule->return_address.offset;
	return from_sp && is_linked && !is_return ? SHORTCUT_LEAF : SHORTCUT_NONE;
}

static void fill(struct shortcut *entry, const struct cpu *cpu, const struct rule *rule, bool is_return)
{
	entry->kind = kind_of_rule(cpu, rule, is_return);
	if (entry->kind == SHORTCUT_NONE)
		return;
	entry->cfa_offset = rule->cfa.offset;
	entry->return_offset = rule->return_address.offset;
	entry->fp_offset = rule->registers[cpu->fp].offset;
}

static inline bool read_word(pc_memory stack, uint64_t abs_addr, uint64_t *word)
{
	uint64_t offset = abs_addr - stack.abs_addr;
	if (offset > stack.length - sizeof *word)
		return false;
	memcpy(word, stack.bytes + offset, sizeof *word);
	return true;
}

static inline bool holds(const pc_mapping *mapping, uint64_t abs_addr)
{
	return abs_addr - mapping->start < mapping->end - mapping->start;
}

bool shortcuts_walk(struct shortcuts *shortcuts, const struct cpu *cpu, const pc_address_space *space,
                    pc_walk *walk, shortcut_source_fn *source, void *context)
{
	uint64_t needed = REGISTER_BIT(cpu->sp) | REGISTER_BIT(cpu->fp);
	if (cpu->word_size != 8 || (walk->known & needed) != needed || !walk->memory_count ||
	    walk->memory->length < 8)
		return false;
	const pc_memory stack = walk->memory[0];
	span_fetch_ahead((struct span){stack.bytes, (size_t)MIN(stack.length, FETCHED_SIZE)});
	const uint64_t address_mask = walk->address_mask ? walk->address_mask : cpu->address_mask;
	uint64_t pc = walk->pc, sp = walk->registers[cpu->sp], fp = walk->registers[cpu->fp];
	pc_frame *next = walk->frames + walk->frame_count, *end = walk->frames + walk->frame_capacity;
	bool is_return = next[-1].kind == PC_FRAME_RETURN;
	uint64_t *next_pointer = next_stack_pointer(walk);
	// Stacks go back and forth between a program and a library.
	const pc_mapping nothing = {0}, *mapping = &nothing, *previous = &nothing;

	for (;; is_return = true) {
		if (!holds(mapping, pc - is_return)) {
			const pc_mapping *other =
				holds(previous, pc - is_return) ? previous : space->find(space, pc - is_return);
			if (!other || !other->module)
				return false;
			previous = mapping;
			mapping = other;
		}
		uint64_t rel_addr = pc - mapping->start + mapping->rel_addr, key = rel_addr << 1 | is_return;
		uint64_t hash = (rel_addr ^ mapping->module->id << 32) * UINT64_C(0x9e3779b97f4a7c15);
		struct shortcut *entry = &shortcuts->entries[hash >> (64 - SHORTCUT_BITS)];
		if (entry->key != key || entry->module_id != mapping->module->id) {
			*entry = (struct shortcut){mapping->module->id, key};
			fill(entry, cpu, source(context, mapping->module, rel_addr, is_return), is_return);
		}
		if (entry->kind == SHORTCUT_ROOT)
			break;

		uint64_t cfa = (entry->kind == SHORTCUT_FROM_FP ? fp : sp) + (uint64_t)(int64_t)entry->cfa_offset;
		if (entry->kind == SHORTCUT_LEAF && (walk->known & REGISTER_BIT(cpu->link)))
			pc = walk->registers[cpu->link];
		else if (entry->kind == SHORTCUT_NONE || entry->kind == SHORTCUT_LEAF || cfa <= sp ||
		         !read_word(stack, cfa + (uint64_t)(int64_t)entry->return_offset, &pc))
			return false;
		if (next == end ||
		    (entry->fp_offset && !read_word(stack, cfa + (uint64_t)(int64_t)entry->fp_offset, &fp)))
			return false;
		sp = cfa;
		pc &= address_mask;
		*next++ = (pc_frame){PC_FRAME_RETURN, {pc}};
		if (next_pointer)
			*next_pointer++ = sp;
	}
	walk->frame_count = (uint32_t)(next - walk->frames);
	if (next_pointer)
		walk->stack_pointer_count = walk->frame_count;
	walk->pc = pc;
	walk->registers[cpu->sp] = sp;
	walk->registers[cpu->fp] = fp;
	walk->known = needed;
	return true;
}
