// Every module of a run, once. A module lives while a mapping, a ring record, a location or a window
// holds it, so memory stays flat however many programs come and go. Any thread may call.
#pragma once

#include "base/hash.h"
#include "os/pinned_file.h"
#include "os/thread.h"
#include <profcore/module.h>

struct module {
	pc_module about;
	struct modules *registry;
	struct module *same_hash;
	uint64_t hash;
	size_t holders;
	struct arena arena;
	struct pinned_file pinned;
	struct span contents;
	struct mutex symbols_mutex; // guards `symbols`, and is held while symbolizers work on this module
	struct module_symbols *symbols;
};

struct modules {
	struct mutex mutex;
	struct map by_hash, by_id;
	uint64_t last_id;
	bool is_live; // the files are a running program's, which may want to be rid of them
	void (*close_symbols)(struct module *module);
};

void modules_init(struct modules *modules, void (*close_symbols)(struct module *module));
void modules_deinit(struct modules *modules);
// The module that a plugin describes, or that the core described to it. The caller releases it.
struct module *modules_intern(struct modules *modules, const pc_module *description);
// Holds each module in turn for `visit`.
void modules_visit(struct modules *modules, void (*visit)(struct module *module, void *context),
                   void *context);

// Both take NULL too.
struct module *module_hold(struct module *module);
void module_release(struct module *module);
// See pc_host.module_contents.
struct span module_contents(struct module *module);
// Of contents that take up our own memory, rather than a file's.
size_t module_copied_size(struct module *module);
// For one that no process maps: whether its pinned file keeps a mount busy or a deleted file's space taken.
bool module_is_in_the_way(struct module *module);
// Ends that, if anyone but the caller still needs the module.
void module_let_go_of_file(struct module *module);
// Takes the pinned file out of resident memory, until it is next read.
void module_evict(struct module *module);

// For the descriptions that mappings and locations point to.
static inline struct module *module_of(const pc_module *about)
{
	return (struct module *)about;
}
