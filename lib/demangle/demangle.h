// Linkers' names as programmers wrote them: C++, Rust, D, OCaml, Fortran, Pascal, Haskell and Ada.
#pragma once

#include "base/buffer.h"

// Returns the readable name, which lives in `scratch` until its next use, or `name` itself when that is
// not mangled. Mach-O's leading underscore is the caller's to drop.
const char *demangle(const char *name, struct buffer *scratch);
// The same for a name that is known to be Ada's. Those cannot be told from C's, such as uv__io_poll.
const char *demangle_ada(const char *name, struct buffer *scratch);
