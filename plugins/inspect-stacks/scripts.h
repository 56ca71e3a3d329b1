// Which modules are interpreters, and which of them profcore cannot read.
#pragma once

#include <profcore/profile.h>

struct interpreter {
	const char *patterns[4]; // for the names of its files
	const char *missing;     // the note, with its remedy, for one that no plugin reads
};

// NULL for any other module.
const struct interpreter *interpreter_of(const pc_module *module);
