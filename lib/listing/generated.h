#pragma once

#include "base/text.h"
#include <profcore/module.h>

// Most formats have no kinds of module, so an imported one is known by the name that the core gave it.
static inline bool module_is_generated(const pc_module *module)
{
	return module->kind == PC_MODULE_JIT || (module->path && text_starts_with(module->path, "[jit "));
}
