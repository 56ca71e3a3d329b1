#include "unwinding.h"

enum {
	IDLE_MODULES_KEPT = 128,
	IDLE_COPIED_SIZE = 16 << 20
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

static void keep_mapped(struct unwinding *unwinding, const struct space *space, struct map *still_kept)
{
	vec_each (mapping, &space->mappings) {
		struct module *module = map_pointer(&unwinding->kept, mapping->module->id);
		if (module) {
			map_insert(still_kept, module->about.id)->pointer = module;
			map_remove(&unwinding->kept, module->about.id);
		}
	}
}

static void forget_kept(struct unwinding *unwinding)
{
	map_each (slot, &unwinding->kept) {
		struct module *module = slot->pointer;
		vec_each (unwinder, &unwinding->unwinders)
			if (unwinder->state && unwinder->instance->call->unwinder.forget)
				unwinder->instance->call->unwinder.forget(unwinder->state, &module->about);
		module_release(module);
	}
	map_deinit(&unwinding->kept);
}

static void forget_unmapped(struct unwinding *unwinding)
{
	struct map still_kept = {0};
	keep_mapped(unwinding, &unwinding->spaces->shared, &still_kept);
	map_each (slot, &unwinding->spaces->by_pid)
		keep_mapped(unwinding, slot->pointer, &still_kept);
	forget_kept(unwinding);
	unwinding->kept = still_kept;
	unwinding->copied_size = 0;
	unwinding->next_sweep = still_kept.count + MAX(still_kept.count / 4, IDLE_MODULES_KEPT);
}

void unwinding_keep(struct unwinding *unwinding, struct module *module)
{
	struct map_slot *slot = map_insert(&unwinding->kept, module->about.id);
	if (slot->pointer)
		return;
	slot->pointer = module_hold(module);
	unwinding->copied_size += module_copied_size(module);
	if ((unwinding->kept.count >= unwinding->next_sweep || unwinding->copied_size > IDLE_COPIED_SIZE) &&
	    !unwinding->space)
		forget_unmapped(unwinding);
}

void unwinding_deinit(struct unwinding *unwinding)
{
	vec_each (unwinder, &unwinding->unwinders)
		if (unwinder->state)
			unwinder->instance->call->unwinder.close(unwinder->state);
	vec_deinit(&unwinding->unwinders);
	forget_kept(unwinding);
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
