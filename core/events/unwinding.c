#include "unwinding.h"

enum {
	IDLE_MODULES_KEPT = 128,
	IDLE_COPIED_SIZE = 16 << 20,
	REST_PER_LOOK = 500 // so that looking over a whole machine's files costs next to nothing
};

static const pc_mapping *find(const pc_address_space *table, uint64_t abs_addr)
{
	struct unwinding *unwinding = CONTAINER_OF(table, struct unwinding, table);
	const pc_mapping *mapping = spaces_find(unwinding->spaces, unwinding->space, abs_addr);
	// The spaces make JIT modules themselves, so this is the first that we see of one.
	if (mapping && mapping->module->kind == PC_MODULE_JIT)
		unwinding_keep(unwinding, module_of(mapping->module));
	return mapping;
}

void unwinding_init(struct unwinding *unwinding, const instances *unwinders, const struct spaces *spaces)
{
	*unwinding =
		(struct unwinding){{sizeof(pc_address_space), 0, find}, spaces, .next_sweep = IDLE_MODULES_KEPT};
	vec_each (unwinder, unwinders)
		vec_push(&unwinding->unwinders, (struct open_unwinder){*unwinder});
}

static void forget(struct unwinding *unwinding, struct module *module)
{
	if (!map_find(&unwinding->kept, module->about.id))
		return;
	map_remove(&unwinding->kept, module->about.id);
	vec_each (unwinder, &unwinding->unwinders)
		if (unwinder->state && unwinder->instance->call->unwinder.forget)
			unwinder->instance->call->unwinder.forget(unwinder->state, &module->about);
	module_release(module);
}

struct sweep {
	struct unwinding *unwinding;
	struct map mapped; // modules' ids
	bool forgets_all_idle;
};

static void sweep_module(struct module *module, void *context)
{
	struct sweep *sweep = context;
	if (map_find(&sweep->mapped, module->about.id))
		return;
	bool is_in_the_way = !sweep->forgets_all_idle && module_is_in_the_way(module);
	if (is_in_the_way || sweep->forgets_all_idle)
		forget(sweep->unwinding, module);
	if (is_in_the_way)
		module_let_go_of_file(module);
}

static void sweep_idle(struct unwinding *unwinding, bool forgets_all_idle)
{
	struct sweep sweep = {unwinding, .forgets_all_idle = forgets_all_idle};
	vec_each (mapping, &unwinding->spaces->shared.mappings)
		map_insert(&sweep.mapped, mapping->module->id);
	map_each (slot, &unwinding->spaces->by_pid)
		vec_each (mapping, &((struct space *)slot->pointer)->mappings)
			map_insert(&sweep.mapped, mapping->module->id);
	modules_visit(unwinding->spaces->modules, sweep_module, &sweep);
	map_deinit(&sweep.mapped);
}

void unwinding_let_go_of_files(struct unwinding *unwinding)
{
	uint64_t start_ns = clock_now_ns();
	if (start_ns < unwinding->next_look_ns)
		return;
	sweep_idle(unwinding, false);
	unwinding->next_look_ns = start_ns + MIN((clock_now_ns() - start_ns) * REST_PER_LOOK, 2 * NS_PER_SECOND);
}

void unwinding_keep(struct unwinding *unwinding, struct module *module)
{
	struct map_slot *slot = map_insert(&unwinding->kept, module->about.id);
	if (slot->pointer)
		return;
	slot->pointer = module_hold(module);
	unwinding->copied_size += module_copied_size(module);
	if (unwinding->space ||
	    (unwinding->kept.count < unwinding->next_sweep && unwinding->copied_size <= IDLE_COPIED_SIZE))
		return;
	sweep_idle(unwinding, true);
	unwinding->copied_size = 0;
	unwinding->next_sweep = unwinding->kept.count + MAX(unwinding->kept.count / 4, IDLE_MODULES_KEPT);
}

void unwinding_deinit(struct unwinding *unwinding)
{
	vec_each (unwinder, &unwinding->unwinders)
		if (unwinder->state)
			unwinder->instance->call->unwinder.close(unwinder->state);
	vec_deinit(&unwinding->unwinders);
	map_each (slot, &unwinding->kept)
		module_release(slot->pointer);
	map_deinit(&unwinding->kept);
}

static uint32_t run(struct unwinding *unwinding, struct open_unwinder *unwinder, pc_walk *walk)
{
	struct instance *instance = unwinder->instance;
	if (!unwinder->was_tried && instance_try_start(instance))
		unwinder->state = instance->call->unwinder.open(instance->self);
	unwinder->was_tried = true;
	return unwinder->state ? instance->call->unwinder.walk(unwinder->state, &unwinding->table, walk)
	                       : PC_WALK_STUCK;
}

// Lets the other unwinders try for one frame. PC_WALK_FULL means that one of them found it.
static uint32_t step_with_others(struct unwinding *unwinding, pc_walk *walk)
{
	uint32_t capacity = walk->frame_capacity, result = PC_WALK_STUCK;
	walk->frame_capacity = walk->frame_count + 1;
	for (size_t i = 1; i < unwinding->unwinders.count && result == PC_WALK_STUCK; i++) {
		result = run(unwinding, &unwinding->unwinders.items[i], walk);
		if (result != PC_WALK_COMPLETE)
			result = walk->frame_count == walk->frame_capacity ? PC_WALK_FULL : PC_WALK_STUCK;
	}
	walk->frame_capacity = capacity;
	return result;
}

static uint32_t walk_callers(struct unwinding *unwinding, pc_walk *walk)
{
	while (unwinding->unwinders.count) {
		uint32_t result = run(unwinding, &unwinding->unwinders.items[0], walk);
		if (result != PC_WALK_STUCK || walk->frame_count >= walk->frame_capacity)
			return result;
		result = step_with_others(unwinding, walk);
		if (result != PC_WALK_FULL)
			return result;
	}
	return PC_WALK_STUCK;
}

uint32_t unwinding_walk(struct unwinding *unwinding, pc_walk *walk)
{
	if (walk->frame_count >= walk->frame_capacity)
		return PC_WALK_FULL;
	unwinding->space = spaces_get(unwinding->spaces, walk->pid);
	uint32_t result = walk_callers(unwinding, walk);
	unwinding->space = NULL;
	return result;
}
