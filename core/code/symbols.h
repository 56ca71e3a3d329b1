// Asks the symbolizers in turn, and remembers their answers with the module. Any thread may call.
#pragma once

#include "config/instances.h"
#include "config/plans.h"
#include "locations.h"

// All that a run knows of code.
struct code {
	struct modules modules;
	struct locations locations;
	const struct symbol_plan *plan;
	const struct roster *roster;
	uint64_t input_count; // recordings and files so far
};

void code_init(struct code *code, const struct symbol_plan *plan, const struct roster *roster);
// Before the symbolizers are destroyed.
void code_close_symbols(struct code *code);
void code_deinit(struct code *code);

// See pc_host.symbolize. With no `answer` it only fills the cache.
void symbols_lookup(struct code *code, struct module *module, const uint64_t *rel_addrs, size_t count,
                    pc_answer_fn *answer, void *context);
size_t symbols_read_code(struct code *code, struct module *module, uint64_t rel_addr, void *bytes,
                         size_t capacity);
// See pc_symbolizer.place. On failure too, the placement says for how long that holds.
bool symbols_place(struct code *code, struct module *module, uint64_t abs_addr, uint64_t time_ns,
                   pc_placement *placement);
// See pc_symbolizer.find_symbol.
bool symbols_find(struct code *code, struct module *module, const char *name, uint64_t *rel_addr);
// Why a symbolizer could not read the module, or NULL. The caller frees it.
char *symbols_problem(struct module *module);
// Closes the modules whose answers have mostly gone unused since the last call, and gives up the pages of
// all.
void symbols_trim(struct code *code);

// Applies source_map. The result lives in `scratch`, or is `path` itself.
const char *symbols_map_source(const struct code *code, const char *path, struct buffer *scratch);
