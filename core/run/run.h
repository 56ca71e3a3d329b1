// The parts of one run of profcore, wired together. The layers above get only the parts that they need.
#pragma once

#include "profile/profile.h"

struct run {
	struct log log;
	struct catalog catalog;
	struct settings settings;
	struct plans plans;
	struct roster roster;
	struct code code;
	struct profile_maker maker;
	struct timeline *live;       // while a live recording's listeners run
	_Atomic bool is_told_to_end; // by a plugin
};

void run_init(struct run *run);
// Once the settings are complete.
bool run_configure(struct run *run, pc_error *error);
void run_deinit(struct run *run);

// host.c: the services of profcore/host.h.
pc_host host_table(void);
