// What all sinks share: the runtimes, which modules have them, and what their processes need of a backend.
// Any thread may call.
#pragma once

#include "base/hash.h"
#include "exports.h"
#include "os/thread.h"
#include <profcore/runtime.h>

enum {
	MAX_RUNTIMES = 64 // one bit each
};

struct runtime {
	pc_runtime call;
	void *self;
};

struct registry {
	const pc_host *host;
	struct mutex mutex;
	bool has_loaded;
	VEC(struct runtime) runtimes; // does not change once loaded
	struct map runtimes_by_module;
	struct map shown_notes;
	struct map needs; // by pid
	_Atomic uint64_t change_count;
	uint64_t swept_at;
};

struct registry *registry_create(const pc_host *host);
void registry_destroy(struct registry *registry);
void registry_open_exports(const struct registry *registry, const pc_module *module, struct exports *exports);
// Bit N is set if the module has runtimes.items[N].
uint64_t registry_runtimes_in(struct registry *registry, const pc_module *module);
// True the first time for each text.
bool registry_is_new_note(struct registry *registry, const char *text);

// Without a plan, the process keeps the one that it has.
void registry_set_need(struct registry *registry, uint64_t pid, const pc_capture_plan *plan, bool is_urgent);
void registry_end_need(struct registry *registry, uint64_t pid);
void registry_report_needs(void *registry, uint64_t *seen, pc_runtime_need_fn *report, void *context);
