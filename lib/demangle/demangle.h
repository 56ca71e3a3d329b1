// Linkers' names as programmers wrote them: Itanium C++, Rust, D, OCaml and MSVC.
#pragma once

#include "base/buffer.h"

// Returns the readable name, which lives in `scratch` until its next use, or `name` itself when that is
// not mangled. Mach-O's leading underscore is the caller's to drop.
const char *demangle(const char *name, struct buffer *scratch);
