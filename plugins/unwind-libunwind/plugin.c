// Where libunwind finds no table it guesses, from the frame pointer or the top of the stack. So it is
// only let step from addresses that it has a table for.
#include "target.h"
#include "unwind/cfi.h"
#include "unwind/trace.h"

// What has been learnt of an address, so that one without a table costs a single look-up from then on.
enum site_kind {
	SITE_NO_TABLE = 1,
	SITE_TABLE,
	SITE_SIGNAL_FRAME,
	SITE_ROOT,
};

enum {
	MOST_HOPS = 64, // steps that do not go up the stack
	PAGE_BYTES = 4096,
	MOST_PAGES = 65536,
};

struct libunwind_state {
	struct target target;
	unw_addr_space_t address_space;
	// libunwind caches by abs_addr. This tells, for each page, whose code it has seen there.
	struct map placements;
};

static void *open_unwinder(void *host)
{
	struct libunwind_state *state = NEW(struct libunwind_state);
	state->target.host = host;
	state->address_space = target_create_address_space();
	return state;
}

static void close_unwinder(void *opaque)
{
	struct libunwind_state *state = opaque;
	unw_flush_cache(state->address_space, 0, 0);
	unw_destroy_addr_space(state->address_space);
	target_deinit(&state->target);
	map_deinit(&state->placements);
	free(state);
}

static void forget_module(void *opaque, const pc_module *module)
{
	target_forget(&((struct libunwind_state *)opaque)->target, module->id);
}

// Empties libunwind's cache if other code has been at this address, in this process or another.
static void claim_page(struct libunwind_state *state, const pc_mapping *mapping, uint64_t abs_addr)
{
	uint64_t placement = hash_mix(mapping->module->id, mapping->start - mapping->rel_addr) | 1;
	struct map_slot *slot = map_insert(&state->placements, abs_addr / PAGE_BYTES);
	if ((slot->number && slot->number != placement) || state->placements.count > MOST_PAGES) {
		unw_flush_cache(state->address_space, 0, 0);
		map_deinit(&state->placements);
		slot = map_insert(&state->placements, abs_addr / PAGE_BYTES);
	}
	slot->number = placement;
}

// libunwind ends a stack in the same way at a thread's entry and at a frame pointer or return address of
// zero, and tells of a signal frame only after the step. So those two facts are read from the table here.
static enum site_kind read_site_kind(struct target_module *module, uint64_t rel_addr)
{
	const struct cpu *cpu = cpu_of_arch(HOST_ARCH);
	SCOPED(cfi) cfi;
	cfi_init_eh_frame(&cfi, module->file);
	struct fde fde;
	struct rule rule;
	if (!cfi_find(&cfi, rel_addr, &fde))
		return trace_is_startup(module->file, cpu, rel_addr) ? SITE_ROOT : SITE_NO_TABLE;
	if (cfi_rule(&cfi, &fde, cpu, rel_addr, &rule) && (rule.flags & RULE_ROOT))
		return SITE_ROOT;
	return fde.is_signal_frame ? SITE_SIGNAL_FRAME : SITE_TABLE;
}

static enum site_kind site_kind_of(struct libunwind_state *state, pc_frame frame)
{
	struct target *target = &state->target;
	uint64_t abs_addr = frame.abs_addr - (frame.kind == PC_FRAME_RETURN);
	const pc_mapping *mapping = target->mapping = target->space->find(target->space, abs_addr);
	struct target_module *module = mapping ? target_module(target, mapping->module) : NULL;
	if (!module || !module->entry_count)
		return SITE_NO_TABLE;
	uint64_t rel_addr = abs_addr - mapping->start + mapping->rel_addr;
	struct map_slot *slot = map_insert(&module->site_kinds, rel_addr);
	if (!slot->number)
		slot->number = read_site_kind(module, rel_addr);
	claim_page(state, mapping, abs_addr);
	return (enum site_kind)slot->number;
}

// The walk itself stays as it began until the end, since libunwind goes back to it for registers.
struct progress {
	uint32_t frame_count;
	uint32_t known; // the registers that the cursor may be asked for
};

static uint32_t step_along(struct libunwind_state *state, pc_walk *walk, unw_cursor_t *cursor,
                           struct progress *progress)
{
	struct target *target = &state->target;
	const struct cpu *cpu = cpu_of_arch(HOST_ARCH);
	unw_word_t pc, sp, callee_sp = walk->registers[cpu->sp];
	for (unsigned hop_count = 0;; callee_sp = sp) {
		pc_frame *last = &walk->frames[progress->frame_count - 1];
		enum site_kind kind = site_kind_of(state, *last);
		if (kind == SITE_NO_TABLE || kind == SITE_ROOT)
			return kind == SITE_ROOT ? PC_WALK_COMPLETE : PC_WALK_STUCK;
		if (progress->frame_count == walk->frame_capacity)
			return PC_WALK_FULL;
		if (progress->frame_count == walk->frame_count &&
		    unw_init_remote(cursor, state->address_space, target) != 0)
			return PC_WALK_STUCK;

		target->lacked_memory = false;
		progress->known = 0; // the cursor is spoiled unless this works
		if (unw_step(cursor) < 0 || unw_get_reg(cursor, UNW_REG_IP, &pc) != 0 ||
		    unw_get_reg(cursor, UNW_REG_SP, &sp) != 0)
			return target->lacked_memory ? PC_WALK_NO_MEMORY : PC_WALK_STUCK;
		bool is_return = kind != SITE_SIGNAL_FRAME;
		pc &= target->address_mask;
		const pc_mapping *mapping = target->space->find(target->space, pc - is_return);
		if (!mapping || mapping->module->kind == PC_MODULE_KERNEL ||
		    (sp <= callee_sp && ++hop_count > MOST_HOPS))
			return PC_WALK_STUCK;
		if (!is_return)
			last->kind = PC_FRAME_INSTRUCTION;
		last[1] = (pc_frame){is_return ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION, {pc}};
		progress->frame_count++;
		progress->known =
			is_return ? cpu->preserved | REGISTER_BIT(cpu->sp) : UINT32_MAX >> (32 - HOST_REGISTER_COUNT);
	}
}

static void take_registers(unw_cursor_t *cursor, struct progress progress, pc_walk *walk)
{
	pc_walk caller = *walk;
	caller.frame_count = progress.frame_count;
	caller.pc = walk->frames[progress.frame_count - 1].abs_addr;
	caller.known = caller.chain_count = 0;
	for (int number = 0; number < HOST_REGISTER_COUNT; number++)
		if ((progress.known & REGISTER_BIT(number)) &&
		    unw_get_reg(cursor, number, &caller.registers[number]) == 0)
			caller.known |= REGISTER_BIT(number);
	*walk = caller;
}

static uint32_t walk_stack(void *opaque, const pc_address_space *space, pc_walk *walk)
{
	struct libunwind_state *state = opaque;
	if (walk->arch != HOST_ARCH || !walk->frame_count)
		return PC_WALK_STUCK;
	state->target.space = space;
	state->target.walk = walk;
	state->target.address_mask =
		walk->address_mask ? walk->address_mask : cpu_of_arch(HOST_ARCH)->address_mask;
	unw_cursor_t cursor;
	struct progress progress = {walk->frame_count};
	uint32_t result = step_along(state, walk, &cursor, &progress);
	if (progress.frame_count > walk->frame_count)
		take_registers(&cursor, progress, walk);
	return result;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_unwinder unwinder = {sizeof unwinder, .open = open_unwinder, .walk = walk_stack,
	                                     .forget = forget_module, .close = close_unwinder};
	static const pc_interface interfaces[] = {{PC_UNWINDER, &unwinder}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "unwind-libunwind",
		.summary = "Walks stacks with libunwind: a second try where unwind-native stops",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
	};
	return &plugin;
}
