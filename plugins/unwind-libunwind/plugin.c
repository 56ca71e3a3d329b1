// Where libunwind finds no table it guesses, from the frame pointer or the top of the stack. So it is
// only let step from addresses that it has a table for.
#include "target.h"
#include "unwind/cfi.h"
#include "unwind/trace.h"

// What has been learnt of an address, so that a hopeless one costs a single look-up from then on.
enum verdict {
	VERDICT_NO_TABLE = 1,
	VERDICT_TABLE,
	VERDICT_SIGNAL_FRAME,
	VERDICT_ROOT,
};

enum {
	MOST_HOPS = 64, // steps that do not go up the stack
	PAGE_BYTES = 4096,
	MOST_PAGES = 65536,
};

struct walker {
	struct target target;
	unw_addr_space_t address_space;
	// libunwind caches by abs_addr. This tells, for each page, whose code it has seen there.
	struct map placements;
};

static void *open_walker(void *host)
{
	struct walker *walker = NEW(struct walker);
	walker->target.host = host;
	walker->address_space = target_create_address_space();
	return walker;
}

static void close_walker(void *opaque)
{
	struct walker *walker = opaque;
	unw_flush_cache(walker->address_space, 0, 0);
	unw_destroy_addr_space(walker->address_space);
	target_deinit(&walker->target);
	map_deinit(&walker->placements);
	free(walker);
}

static void forget_module(void *opaque, const pc_module *module)
{
	target_forget(&((struct walker *)opaque)->target, module->id);
}

// Empties libunwind's cache if other code has been at this address, in this process or another.
static void claim_page(struct walker *walker, const pc_mapping *mapping, uint64_t abs_addr)
{
	uint64_t placement = hash_mix(mapping->module->id, mapping->start - mapping->rel_addr) | 1;
	struct map_slot *slot = map_insert(&walker->placements, abs_addr / PAGE_BYTES);
	if ((slot->number && slot->number != placement) || walker->placements.count > MOST_PAGES) {
		unw_flush_cache(walker->address_space, 0, 0);
		map_deinit(&walker->placements);
		slot = map_insert(&walker->placements, abs_addr / PAGE_BYTES);
	}
	slot->number = placement;
}

// libunwind ends a stack in the same way at a thread's entry and at a frame pointer or return address of
// zero, and tells of a signal frame only after the step. So those two facts are read from the table here.
static enum verdict judge(struct target_module *module, uint64_t rel_addr)
{
	const struct cpu *cpu = cpu_of_arch(HOST_ARCH);
	SCOPED(cfi) cfi;
	cfi_init_eh_frame(&cfi, module->file);
	struct fde fde;
	struct rule rule;
	if (!cfi_find(&cfi, rel_addr, &fde))
		return trace_is_startup(module->file, cpu, rel_addr) ? VERDICT_ROOT : VERDICT_NO_TABLE;
	if (cfi_rule(&cfi, &fde, cpu, rel_addr, &rule) && (rule.flags & RULE_ROOT))
		return VERDICT_ROOT;
	return fde.is_signal_frame ? VERDICT_SIGNAL_FRAME : VERDICT_TABLE;
}

static enum verdict verdict_on(struct walker *walker, pc_frame frame)
{
	struct target *target = &walker->target;
	uint64_t abs_addr = frame.abs_addr - (frame.kind == PC_FRAME_RETURN);
	const pc_mapping *mapping = target->mapping = target->space->find(target->space, abs_addr);
	struct target_module *module = mapping ? target_module(target, mapping->module) : NULL;
	if (!module || !module->entry_count)
		return VERDICT_NO_TABLE;
	uint64_t rel_addr = abs_addr - mapping->start + mapping->rel_addr;
	struct map_slot *slot = map_insert(&module->verdicts, rel_addr);
	if (!slot->number)
		slot->number = judge(module, rel_addr);
	claim_page(walker, mapping, abs_addr);
	return (enum verdict)slot->number;
}

// The walk itself stays as it began until the end, since libunwind goes back to it for registers.
struct progress {
	uint32_t frame_count;
	uint32_t known; // the registers that the cursor may be asked for
};

static uint32_t step_along(struct walker *walker, pc_walk *walk, unw_cursor_t *cursor,
                           struct progress *progress)
{
	struct target *target = &walker->target;
	const struct cpu *cpu = cpu_of_arch(HOST_ARCH);
	unw_word_t pc, sp, callee_sp = walk->registers[cpu->sp];
	for (unsigned hop_count = 0;; callee_sp = sp) {
		pc_frame *last = &walk->frames[progress->frame_count - 1];
		enum verdict verdict = verdict_on(walker, *last);
		if (verdict == VERDICT_NO_TABLE || verdict == VERDICT_ROOT)
			return verdict == VERDICT_ROOT ? PC_WALK_COMPLETE : PC_WALK_STUCK;
		if (progress->frame_count == walk->frame_capacity)
			return PC_WALK_FULL;
		if (progress->frame_count == walk->frame_count &&
		    unw_init_remote(cursor, walker->address_space, target) != 0)
			return PC_WALK_STUCK;

		target->lacked_memory = false;
		progress->known = 0; // the cursor is spoiled unless this works
		if (unw_step(cursor) < 0 || unw_get_reg(cursor, UNW_REG_IP, &pc) != 0 ||
		    unw_get_reg(cursor, UNW_REG_SP, &sp) != 0)
			return target->lacked_memory ? PC_WALK_NO_MEMORY : PC_WALK_STUCK;
		bool is_return = verdict != VERDICT_SIGNAL_FRAME;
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
	struct walker *walker = opaque;
	if (walk->arch != HOST_ARCH || !walk->frame_count)
		return PC_WALK_STUCK;
	walker->target.space = space;
	walker->target.walk = walk;
	walker->target.address_mask =
		walk->address_mask ? walk->address_mask : cpu_of_arch(HOST_ARCH)->address_mask;
	unw_cursor_t cursor;
	struct progress progress = {walk->frame_count};
	uint32_t result = step_along(walker, walk, &cursor, &progress);
	if (progress.frame_count > walk->frame_count)
		take_registers(&cursor, progress, walk);
	return result;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_unwinder unwinder = {sizeof unwinder, .open = open_walker, .walk = walk_stack,
	                                     .forget = forget_module, .close = close_walker};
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
