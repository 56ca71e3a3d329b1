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

void unwinding_init(struct unwinding *unwinding, struct app *app, const struct spaces *spaces)
{
	*unwinding =
		(struct unwinding){{sizeof(pc_address_space), 0, find}, spaces, .next_sweep = IDLE_MODULES_KEPT};
	vec_each (unwinder, &app->active[INTERFACE_UNWINDER])
		vec_push(&unwinding->walkers, (struct walker){*unwinder});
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
	for (size_t i = 0; i < unwinding->kept.capacity; i++) {
		if (!unwinding->kept.slots[i].used)
			continue;
		struct module *module = unwinding->kept.slots[i].pointer;
		vec_each (walker, &unwinding->walkers)
			if (walker->state && walker->unwinder->call->unwinder.forget)
				walker->unwinder->call->unwinder.forget(walker->state, &module->about);
		module_release(module);
	}
	map_deinit(&unwinding->kept);
}

static void forget_unmapped(struct unwinding *unwinding)
{
	struct map still_kept = {0};
	const struct map *by_pid = &unwinding->spaces->by_pid;
	keep_mapped(unwinding, &unwinding->spaces->shared, &still_kept);
	for (size_t i = 0; i < by_pid->capacity; i++)
		if (by_pid->slots[i].used)
			keep_mapped(unwinding, by_pid->slots[i].pointer, &still_kept);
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
	vec_each (walker, &unwinding->walkers)
		if (walker->state)
			walker->unwinder->call->unwinder.close(walker->state);
	vec_deinit(&unwinding->walkers);
	forget_kept(unwinding);
}

static uint32_t run(struct unwinding *unwinding, struct walker *walker, pc_walk *walk)
{
	struct instance *unwinder = walker->unwinder;
	if (!walker->was_tried && instance_try_start(unwinder))
		walker->state = unwinder->call->unwinder.open(unwinder->self);
	walker->was_tried = true;
	return walker->state ? unwinder->call->unwinder.walk(walker->state, &unwinding->table, walk)
	                     : PC_WALK_STUCK;
}

// Lets the other unwinders try for one frame. PC_WALK_FULL means that one of them found it.
static uint32_t step_with_others(struct unwinding *unwinding, pc_walk *walk)
{
	uint32_t capacity = walk->frame_capacity, result = PC_WALK_STUCK;
	walk->frame_capacity = walk->frame_count + 1;
	for (size_t i = 1; i < unwinding->walkers.count && result == PC_WALK_STUCK; i++) {
		result = run(unwinding, &unwinding->walkers.items[i], walk);
		if (result != PC_WALK_COMPLETE)
			result = walk->frame_count == walk->frame_capacity ? PC_WALK_FULL : PC_WALK_STUCK;
	}
	walk->frame_capacity = capacity;
	return result;
}

static uint32_t walk_callers(struct unwinding *unwinding, pc_walk *walk)
{
	while (unwinding->walkers.count) {
		uint32_t result = run(unwinding, &unwinding->walkers.items[0], walk);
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
	walk->frames[walk->frame_count++] = (pc_frame){PC_FRAME_INSTRUCTION, {walk->pc}};
	unwinding->space = spaces_get(unwinding->spaces, walk->pid);
	uint32_t result = walk_callers(unwinding, walk);
	unwinding->space = NULL;
	return result;
}
