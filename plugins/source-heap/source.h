// What the descriptor needs of each system.
#pragma once

#include "base/error.h"
#include <profcore/profcore.h>

extern const pc_interface heap_interfaces[];

bool heap_create(const pc_host *host, void **self, pc_error *error);
void heap_destroy(void *self);

static inline bool heap_is_wanted(const pc_host *host)
{
	return host->option_number(host, "heap");
}
