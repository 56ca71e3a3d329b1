// Fills the symbol caches ahead of need: in the background while a program runs, and for several
// modules side by side once it has ended.
#pragma once

#include "symbols.h"

// Addresses, grouped by module. Holds the modules.
struct batches {
	VEC(struct batch {
		struct module *module;
		VEC(uint64_t) rel_addrs;
	}) list;
	struct map by_module;
};

void batches_add(struct batches *batches, struct module *module, uint64_t rel_addr);
void batches_look_up(struct code *code, const struct batches *batches);
void batches_deinit(struct batches *batches);

struct prefetcher {
	struct code *code;
	struct mutex mutex;
	struct condition changed;
	struct batches waiting;
	struct thread thread;
	bool has_thread;
	_Atomic bool is_stopping;
};

void prefetcher_init(struct prefetcher *prefetcher, struct code *code);
// For one thread only. Never waits for a symbolizer.
void prefetcher_add(struct prefetcher *prefetcher, struct module *module, uint64_t rel_addr);
// Starts on what has been added.
void prefetcher_wake(struct prefetcher *prefetcher);
// Drops what has not been started.
void prefetcher_deinit(struct prefetcher *prefetcher);
