// A fallible function returns false or NULL and fills in a pc_error, its last parameter. Errors gain
// context as they rise, and end with the remedy.
#pragma once

#include "base/common.h"
#include <profcore/plugin.h>

PRINTF_LIKE(2, 3) void error_set(pc_error *error, const char *format, ...);
// Puts "CONTEXT: " before the message that is there.
PRINTF_LIKE(2, 3) void error_prefix(pc_error *error, const char *format, ...);

// Macros, so that compilers and analyzers see the false: `return fail(error, "no %s", name);`
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)
