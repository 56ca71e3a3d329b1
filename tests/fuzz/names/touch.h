#pragma once

#include "base/common.h"
#include <profcore/module.h>

// Reads every text of an answer, so that the sanitizer sees one that dangles.
static inline void touch_symbols(const pc_symbol *symbols, size_t count)
{
	volatile size_t length = 0;
	for (size_t i = 0; i < count; i++)
		length += strlen(symbols[i].name) + (symbols[i].file ? strlen(symbols[i].file) : 0);
	(void)length;
}
