// One producing thread's unwinders, and the modules that they may have cached rules for.
#pragma once

#include "code/spaces.h"
#include "config/instances.h"

struct unwinding {
	pc_address_space table;
	const struct spaces *spaces;
	const struct space *space; // of the process being walked
	VEC(struct open_unwinder {
		struct instance *instance;
		void *state;
		bool was_tried;
	}) unwinders;
	struct map kept; // modules by id, held so that a program that runs again finds its rules
	size_t next_sweep;
	size_t copied_size; // of those that came since the last sweep
	uint64_t next_look_ns;
};

void unwinding_init(struct unwinding *unwinding, const instances *unwinders, const struct spaces *spaces);
void unwinding_deinit(struct unwinding *unwinding);
// For each module that gets mapped, once it is. Lets go of others that have been idle for long.
void unwinding_keep(struct unwinding *unwinding, struct module *module);
// Now and then in a live recording: gets out of the way of files that no process maps any more.
void unwinding_let_go_of_files(struct unwinding *unwinding);
// Appends the callers of the walk's last frame. Returns a pc_walk_result.
uint32_t unwinding_walk(struct unwinding *unwinding, pc_walk *walk);
