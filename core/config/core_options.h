// The INI sections that belong to the core, and their flags.
#pragma once

#include "catalog/option.h"

struct option_table {
	const char *section;
	const char *summary;
	const pc_option *options;
	size_t count;
};

enum {
	CORE_SECTION_COUNT = 3
};
extern const struct option_table core_sections[CORE_SECTION_COUNT];
