#include "registry.h"

enum {
	MAX_CACHED_MODULES = 8192,
	// The end of a process is remembered for at least this many later changes.
	CHANGES_PER_SWEEP = 4096,
};

struct need {
	uint64_t changed_at;
	bool has_ended, is_urgent;
	pc_capture_plan *plan;
};

struct registry *registry_create(const pc_host *host)
{
	struct registry *registry = NEW(struct registry);
	registry->host = host;
	mutex_init(&registry->mutex);
	return registry;
}

void registry_destroy(struct registry *registry)
{
	map_each (slot, &registry->needs) {
		free(((struct need *)slot->pointer)->plan);
		free(slot->pointer);
	}
	map_deinit(&registry->needs);
	map_deinit(&registry->shown_notes);
	map_deinit(&registry->runtimes_by_module);
	vec_deinit(&registry->runtimes);
	mutex_deinit(&registry->mutex);
	free(registry);
}

static void load_runtimes(struct registry *registry)
{
	const pc_host *host = registry->host;
	registry->has_loaded = true;
	for (size_t i = 0; i < MAX_RUNTIMES; i++) {
		struct runtime runtime = {0};
		const pc_runtime *table = host->find_interface(host, PC_RUNTIME, i, &runtime.self);
		if (!table)
			return;
		const pc_runtime *call = memcpy(&runtime.call, table, MIN(table->size, sizeof runtime.call));
		if (call->name && call->symbols && call->open && call->close &&
		    (call->step || (call->plan_capture && call->read_frames && call->role)))
			vec_push(&registry->runtimes, runtime);
		else
			host->log(host, PC_LOG_WARNING, "a plugin's pc_runtime lacks a required field, and is not used");
	}
}

void registry_open_exports(const struct registry *registry, const pc_module *module, struct exports *exports)
{
	struct span bytes = {0};
	bytes.data = registry->host->module_contents(registry->host, module, &bytes.size);
	exports_init(exports, bytes);
}

static uint64_t search_module(const struct registry *registry, const pc_module *module)
{
	SCOPED(exports) exports;
	registry_open_exports(registry, module, &exports);
	uint64_t found = 0, size;
	for (size_t i = 0; i < registry->runtimes.count; i++)
		for (const char *const *name = registry->runtimes.items[i].call.symbols; *name; name++)
			if (exports_find(&exports, *name, &size))
				found |= UINT64_C(1) << i;
	return found;
}

uint64_t registry_runtimes_in(struct registry *registry, const pc_module *module)
{
	LOCKED(&registry->mutex);
	const struct map_slot *slot = map_find(&registry->runtimes_by_module, module->id);
	if (slot)
		return slot->number;
	if (!registry->has_loaded)
		load_runtimes(registry);
	if (registry->runtimes_by_module.count >= MAX_CACHED_MODULES)
		map_deinit(&registry->runtimes_by_module);
	uint64_t found = search_module(registry, module);
	map_insert(&registry->runtimes_by_module, module->id)->number = found;
	return found;
}

bool registry_is_new_note(struct registry *registry, const char *text)
{
	LOCKED(&registry->mutex);
	return !map_insert(&registry->shown_notes, hash_text(0, text))->number++;
}

void registry_set_need(struct registry *registry, uint64_t pid, const pc_capture_plan *plan, bool is_urgent)
{
	LOCKED(&registry->mutex);
	struct map_slot *slot = map_insert(&registry->needs, pid);
	if (!slot->pointer)
		slot->pointer = NEW(struct need);
	struct need *need = slot->pointer;
	if (plan) {
		free(need->plan);
		need->plan = mem_copy(plan, sizeof *plan);
	}
	need->has_ended = false;
	need->is_urgent = is_urgent;
	need->changed_at = ++registry->change_count;
}

static void forget_old_ends(struct registry *registry)
{
	struct map kept = {0};
	map_each (slot, &registry->needs) {
		struct need *need = slot->pointer;
		if (need->has_ended && need->changed_at < registry->swept_at)
			free(need);
		else
			map_insert(&kept, slot->key)->pointer = need;
	}
	map_deinit(&registry->needs);
	registry->needs = kept;
	registry->swept_at = registry->change_count;
}

void registry_end_need(struct registry *registry, uint64_t pid)
{
	LOCKED(&registry->mutex);
	struct need *need = map_pointer(&registry->needs, pid);
	if (need) {
		free(need->plan);
		*need = (struct need){++registry->change_count, .has_ended = true};
	}
	if (registry->change_count - registry->swept_at > CHANGES_PER_SWEEP)
		forget_old_ends(registry);
}

void registry_report_needs(void *self, uint64_t *seen, pc_runtime_need_fn *report, void *context)
{
	struct registry *registry = self;
	if (*seen == registry->change_count)
		return;
	LOCKED(&registry->mutex);
	map_each (slot, &registry->needs) {
		const struct need *need = slot->pointer;
		if (need->changed_at > *seen)
			report(context, &(pc_runtime_need){sizeof(pc_runtime_need), need->has_ended, slot->key,
			                                   need->plan, need->is_urgent});
	}
	*seen = registry->change_count;
}
