// Clang 18 and later put constraints and the declarations of template parameters into C++ names, which
// libiberty refuses. None of that is shown, so such a name is first rewritten without it.
#pragma once

#include "base/buffer.h"

// Sets `out` to a mangled name for the same function, with no constraint, no return type and no back
// reference. False for a name that is not valid, or that grows beyond `max_length`.
bool itanium_make_plain(const char *name, size_t max_length, struct buffer *out);
