#include "unwind/unwinder.h"

#include "unwind/shortcut.h"
#include "unwind/walk.h"

// Where the last walk ran out of room. A stage that takes single steps goes on from there.
struct pause {
	uint64_t pid, pc, sp, known;
	struct history history;
};

struct unwinder {
	struct table_cache cache;
	const struct cpu *cpu; // of the last walk
	struct rule record_rule;
	struct pause pause;
	struct record_evidence evidence;
	struct shortcuts shortcuts;
};

struct unwinder *unwinder_create(const pc_host *host)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	unwinder->cache.host = host;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	table_cache_deinit(&unwinder->cache);
	free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder, const pc_module *module)
{
	table_cache_forget(&unwinder->cache, module);
}

static const struct rule *rule_for_shortcut(void *cache, const pc_module *module, uint64_t rel_addr,
                                            bool is_return)
{
	struct tables *tables = table_cache_get(cache, module);
	return tables ? tables_rule(tables, rel_addr, is_return ? ASK_RETURN : ASK_RUNNING) : NULL;
}

// Hand-written code may keep its frame's address across a call in a register that callees are free to
// change. Its table is then a promise that these callees do not.
static uint32_t follow_scratch_register(struct walk *walk, const struct rule *rule)
{
	struct rule doubted = *rule;
	doubted.flags |= RULE_NEEDS_PROOF;
	walk->frame.known |= REGISTER_BIT(rule->cfa.base);
	uint32_t result = walk_follow_rule(walk, &doubted);
	walk->frame.known &= ~REGISTER_BIT(rule->cfa.base);
	return result;
}

static bool rules_give_same_caller(const struct walk *walk, const struct rule *a, const struct rule *b)
{
	struct machine by_a, by_b;
	unsigned sp = walk->cpu->sp;
	return step_by_rule(walk->cpu, walk->request, a, &walk->frame, &by_a) == STEP_DONE &&
	       step_by_rule(walk->cpu, walk->request, b, &walk->frame, &by_b) == STEP_DONE &&
	       by_a.pc == by_b.pc && by_a.registers[sp] == by_b.registers[sp];
}

// A table has led to no caller. Either it is wrong here, and the instructions may tell, or it is right, and
// this is the first function of a coroutine.
static uint32_t doubt_table(struct walk *walk, const struct rule *table)
{
	const struct rule *by_code = walk_find_rule(walk, ASK_BY_CODE);
	if ((by_code->flags & RULE_NEEDS_PROOF) && !rules_give_same_caller(walk, table, by_code))
		return walk_follow_rule(walk, by_code);
	struct rule confirmed = *table;
	confirmed.flags |= RULE_MAY_END_COROUTINE;
	return walk_follow_rule(walk, &confirmed);
}

static uint32_t leave_file_code(struct walk *walk)
{
	const struct machine *frame = &walk->frame;
	const struct rule *rule = walk_find_rule(walk, 0);
	if (!rule)
		return PC_WALK_STUCK;
	unsigned fp = walk->cpu->fp, base = rule->cfa.base;
	if ((rule->flags & RULE_ROOT) || ((rule->flags & RULE_ROOT_IF_ZERO) && base == fp &&
	                                  machine_knows(frame, fp) && !frame->registers[fp]))
		return PC_WALK_COMPLETE;
	if (base == fp && !machine_knows(frame, fp))
		rule = walk_find_rule(walk, ASK_WITHOUT_FP);
	else if (base < PC_REGISTER_COUNT && !machine_knows(frame, base) &&
	         (walk->history.unchanged & REGISTER_BIT(base)))
		return follow_scratch_register(walk, rule);
	if (rule->flags & RULE_ASSUMES_RECORD)
		return walk_follow_assumed_record(walk, rule);

	uint32_t result = walk_follow_rule(walk, rule);
	if (result != PC_WALK_STUCK || (rule->flags & (RULE_NEEDS_PROOF | RULE_INTERRUPTS)))
		return result;
	return doubt_table(walk, rule);
}

static uint32_t take_step(struct walk *walk)
{
	if (walk->request->frame_count >= walk->request->frame_capacity)
		return PC_WALK_FULL;
	if (walk->history.is_on_chain)
		return walk_follow_chain(walk, walk_find_rule(walk, 0));
	return walk->code.tables ? leave_file_code(walk) : walk_leave_generated_code(walk);
}

static struct pause pause_at(const pc_walk *request, const struct cpu *cpu, struct history history)
{
	return (struct pause){request->pid, request->pc, request->registers[cpu->sp], request->known, history};
}

static struct history take_history(struct unwinder *unwinder, const pc_walk *request)
{
	struct pause before = unwinder->pause;
	unwinder->pause.pc = 0;
	if (before.pc == request->pc && before.sp == request->registers[unwinder->cpu->sp] &&
	    before.pid == request->pid && before.known == request->known && request->frame_count > 1)
		return before.history;
	return (struct history){.is_return = request->frames[request->frame_count - 1].kind == PC_FRAME_RETURN};
}

// Leaves the request at the last frame, with the part of the chain that starts from that frame's registers.
static void hand_back(const struct walk *walk, pc_walk *request)
{
	uint64_t position;
	if (walk_find_chain_position(walk, &position)) {
		request->chain += position;
		request->chain_count -= position;
	} else {
		request->chain_count = 0;
	}
	request->pc = walk->frame.pc;
	request->known = walk->frame.known;
	memcpy(request->registers, walk->frame.registers, sizeof request->registers);
}

static bool choose_cpu(struct unwinder *unwinder, uint32_t arch)
{
	if (unwinder->cpu && unwinder->cpu->arch == arch)
		return true;
	unwinder->cpu = cpu_of_arch(arch);
	if (unwinder->cpu) {
		unwinder->record_rule = rule_of_record(unwinder->cpu);
		unwinder->record_rule.flags |= RULE_ASSUMES_RECORD;
	}
	return unwinder->cpu;
}

uint32_t unwinder_walk(struct unwinder *unwinder, const pc_address_space *space, pc_walk *request)
{
	if (!choose_cpu(unwinder, request->arch) || !request->frame_count)
		return PC_WALK_STUCK;
	const struct cpu *cpu = unwinder->cpu;
	struct history history = take_history(unwinder, request);
	// A shortcut is all or nothing, and keeps only two registers, so it is of no use for a single step.
	if (request->frame_capacity > request->frame_count + 1 && !history.has_extra_frame &&
	    shortcuts_walk(&unwinder->shortcuts, cpu, space, request, rule_for_shortcut, &unwinder->cache))
		return PC_WALK_COMPLETE;

	struct walk walk = {
		.cache = &unwinder->cache,
		.space = space,
		.request = request,
		.cpu = cpu,
		.record_rule = &unwinder->record_rule,
		.evidence = &unwinder->evidence,
		.address_mask = request->address_mask ? request->address_mask : cpu->address_mask,
		.frame = {request->pc, (uint32_t)request->known},
		.history = history,
	};
	memcpy(walk.frame.registers, request->registers, sizeof request->registers);
	if (!walk_find_code(&walk, request->pc, history.is_return, &walk.code))
		return PC_WALK_STUCK;
	uint32_t result;
	do
		result = take_step(&walk);
	while (result == WALK_GOES_ON);
	hand_back(&walk, request);
	if (result == PC_WALK_FULL)
		unwinder->pause = pause_at(request, cpu, walk.history);
	return result;
}
