// What profcore knows of particular runtimes: how to make each log its code, and how it spells names.
#pragma once

#include "base/buffer.h"
#include <profcore/backend.h>

struct runtime {
	const char *title;
	const char *modules[4]; // patterns for the name of a file that only such a process maps
	const char *variable, *setting;
	bool holds_flags;         // the variable is a list, so the setting goes before what is there
	const char *only_program; // the setting is visible to the user, so only this command gets it
	const char *own_switch;   // a word by which the user has taken charge
	const char *side_effect;  // of the setting, if the user should know of it
	const char *advice;       // for a process that logged nothing
	bool has_reader;          // a runtime-* plugin names its code, so the setting is made only on request
	bool writes_snapshots;    // its perf map shows the code of one moment
};

// NULL when the file is no runtime's.
const struct runtime *runtime_of_module(const char *path);
// A bit of its own, for sets of runtimes.
unsigned runtime_bit(const struct runtime *runtime);
// Sets the variables for a launch, and returns the set of runtimes that log only because of that.
unsigned runtimes_switch_on(const pc_recording *recording, bool includes_read_ones);
// Splits a logged name into function, file and line, which live in `texts`.
pc_symbol runtime_parse_name(const char *logged, struct arena *texts);
