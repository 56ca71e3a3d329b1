// Plain LZ77 XPRESS, [MS-XCA] section 2.4, in which a trace's buffers may be compressed.
#pragma once

#include "base/common.h"

// Fills all of `out`, or fails.
bool xpress_expand(struct span packed, uint8_t *out, size_t size);
