// One producing thread's unwinders, and the modules that they may have cached rules for.
#pragma once

#include "app.h"
#include "spaces.h"

struct unwinding {
	pc_address_space table;
	const struct spaces *spaces;
	const struct space *space; // of the process being walked
	VEC(struct walker {
		struct instance *unwinder;
		void *state;
		bool was_tried;
	}) walkers;
	struct map kept; // modules by id, held so that a program that runs again finds its rules
	size_t next_sweep;
	size_t copied_size; // of those that came since the last sweep
};

void unwinding_init(struct unwinding *unwinding, struct app *app, const struct spaces *spaces);
void unwinding_deinit(struct unwinding *unwinding);
// For each module that gets mapped, once it is. Lets go of others that have been idle for long.
void unwinding_keep(struct unwinding *unwinding, struct module *module);
// See pc_sink.unwind.
uint32_t unwinding_walk(struct unwinding *unwinding, pc_walk *walk);
