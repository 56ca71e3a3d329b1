// The frames that come already named, each kept once. A location lives while a plugin, a window or the
// run itself holds it. Any thread may call.
#pragma once

#include "modules.h"
#include <profcore/events.h>

struct pc_stack {
	const pc_stack *caller;
	const pc_location *location;
	uint32_t depth;
};

struct locations {
	struct modules *modules;
	struct mutex mutex;
	struct map by_hash;
	struct arena stacks;
	uint64_t last_id;
	bool keeps_all; // a listener was promised that they last for the whole run
	const pc_location *truncated, *no_stack;
};

void locations_init(struct locations *locations, struct modules *modules);
void locations_deinit(struct locations *locations);
// See pc_sink.intern_location.
const pc_location *locations_intern(struct locations *locations, const pc_location *description);
// The same, for the caller to release.
const pc_location *locations_hold(struct locations *locations, const pc_location *description);
// See pc_sink.add_stack.
const pc_stack *locations_add_stack(struct locations *locations, const pc_stack *caller,
                                    const pc_location *location);
// As modules_intern, but one that a plugin describes itself then stays for the run, so that its files
// are not opened again for each question.
struct module *locations_keep_module(struct locations *locations, const pc_module *about);

// For the core's own copies. Both take NULL too.
void location_hold(const pc_location *location);
void location_release(const pc_location *location);

// Without empty texts, and named "[unknown]" if it has no name.
pc_symbol symbol_tidied(pc_symbol symbol);
