#include "prefetch.h"

// More than a small machine has CPUs, since a worker may be waiting for a download.
enum {
	FEWEST_WORKERS = 4,
	MOST_WORKERS = 16
};

void batches_add(struct batches *batches, struct module *module, uint64_t rel_addr)
{
	struct map_slot *slot = map_insert(&batches->by_module, module->about.id);
	if (!slot->number) {
		vec_push(&batches->list, (struct batch){module_hold(module)});
		slot->number = batches->list.count;
	}
	vec_push(&batches->list.items[slot->number - 1].rel_addrs, rel_addr);
}

void batches_deinit(struct batches *batches)
{
	vec_each (batch, &batches->list) {
		module_release(batch->module);
		vec_deinit(&batch->rel_addrs);
	}
	vec_deinit(&batches->list);
	map_deinit(&batches->by_module);
}

struct crew {
	struct code *code;
	const struct batches *batches;
	_Atomic size_t next;
};

static void work(void *context)
{
	struct crew *crew = context;
	size_t count = crew->batches->list.count;
	for (size_t i; (i = crew->next++) < count;) {
		const struct batch *batch = &crew->batches->list.items[i];
		log_line(crew->code->roster->log, PC_LOG_PROGRESS, "looking up symbols (%zu of %zu): %s", i + 1,
		         count, batch->module->about.name);
		symbols_lookup(crew->code, batch->module, batch->rel_addrs.items, batch->rel_addrs.count, NULL, NULL);
	}
}

void batches_look_up(struct code *code, const struct batches *batches)
{
	struct crew crew = {code, batches};
	struct thread helpers[MOST_WORKERS];
	unsigned cpu_count = thread_cpu_count();
	size_t wanted = MIN(batches->list.count, MIN(MAX(cpu_count, FEWEST_WORKERS), MOST_WORKERS)), started = 0;
	pc_error ignored; // this thread does what the others cannot
	while (started + 1 < wanted && thread_start(&helpers[started], "symbols", work, &crew, &ignored))
		started++;
	work(&crew);
	while (started)
		thread_join(&helpers[--started]);
}

static struct batches take_waiting(struct prefetcher *prefetcher)
{
	LOCKED(&prefetcher->mutex);
	while (!prefetcher->waiting.list.count && !prefetcher->is_stopping)
		condition_wait(&prefetcher->changed, &prefetcher->mutex);
	struct batches taken = prefetcher->waiting;
	prefetcher->waiting = (struct batches){0};
	return taken;
}

static void prefetch(void *context)
{
	struct prefetcher *prefetcher = context;
	while (!prefetcher->is_stopping) {
		SCOPED(batches) batches = take_waiting(prefetcher);
		vec_each (batch, &batches.list)
			if (!prefetcher->is_stopping)
				symbols_lookup(prefetcher->code, batch->module, batch->rel_addrs.items,
				               batch->rel_addrs.count, NULL, NULL);
	}
}

void prefetcher_init(struct prefetcher *prefetcher, struct code *code)
{
	*prefetcher = (struct prefetcher){code};
	mutex_init(&prefetcher->mutex);
	condition_init(&prefetcher->changed);
}

void prefetcher_add(struct prefetcher *prefetcher, struct module *module, uint64_t rel_addr)
{
	LOCKED(&prefetcher->mutex);
	pc_error ignored; // the lookups then happen at the end
	if (!prefetcher->has_thread && !prefetcher->is_stopping) {
		prefetcher->has_thread =
			thread_start(&prefetcher->thread, "prefetch", prefetch, prefetcher, &ignored);
		prefetcher->is_stopping = !prefetcher->has_thread;
	}
	if (!prefetcher->is_stopping)
		batches_add(&prefetcher->waiting, module, rel_addr);
}

void prefetcher_wake(struct prefetcher *prefetcher)
{
	LOCKED(&prefetcher->mutex);
	if (prefetcher->waiting.list.count)
		condition_wake_all(&prefetcher->changed);
}

void prefetcher_deinit(struct prefetcher *prefetcher)
{
	mutex_lock(&prefetcher->mutex);
	prefetcher->is_stopping = true;
	condition_wake_all(&prefetcher->changed);
	mutex_unlock(&prefetcher->mutex);
	if (prefetcher->has_thread)
		thread_join(&prefetcher->thread);
	batches_deinit(&prefetcher->waiting);
	condition_deinit(&prefetcher->changed);
	mutex_deinit(&prefetcher->mutex);
}
