// Asks the symbolizers in turn, and remembers their answers with the module. Any thread may call.
#pragma once

#include "app.h"

// See pc_host.symbolize. With no `answer` it only fills the cache.
void symbols_lookup(struct app *app, struct module *module, const uint64_t *rel_addrs, size_t count,
                    pc_answer_fn *answer, void *context);
size_t symbols_read_code(struct app *app, struct module *module, uint64_t rel_addr, void *bytes,
                         size_t capacity);
// See pc_symbolizer.place. On failure too, the placement says for how long that holds.
bool symbols_place(struct app *app, struct module *module, uint64_t abs_addr, uint64_t time_ns,
                   pc_placement *placement);
// Why a symbolizer could not read the module, or NULL. The caller frees it.
char *symbols_problem(struct module *module);
// Closes the modules whose answers have mostly gone unused since the last call, and gives up the pages of
// all.
void symbols_trim(struct app *app);
void symbols_close(struct module *module);

// Applies source_map. The result lives in `scratch`, or is `path` itself.
const char *symbols_map_source(const struct app *app, const char *path, struct buffer *scratch);
