// The frames that come already named, each kept once for the whole run. Any thread may call.
#pragma once

#include "modules.h"

struct locations {
	struct modules *modules;
	struct mutex mutex;
	VEC(const pc_location *) all;
	struct row_index index;
	struct text_table texts;
	struct arena arena;
	const pc_location *truncated, *no_stack;
};

void locations_init(struct locations *locations, struct modules *modules);
void locations_deinit(struct locations *locations);
// See pc_sink.intern_location.
const pc_location *locations_intern(struct locations *locations, const pc_location *location);
// As modules_intern, but one that a plugin describes itself then stays for the run, so that its files
// are not opened again for each question.
struct module *locations_keep_module(struct locations *locations, const pc_module *about);

// A copy of the symbols, with their texts from `texts`. One without a name gets "[unknown]".
pc_symbol *symbols_copy(const pc_location *location, struct text_table *texts, struct arena *arena);
