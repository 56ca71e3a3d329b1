// The languages whose mangling is simple enough to undo in place. Each appends the readable name to `out`,
// or gives false for a name that is not surely its own.
#pragma once

#include "base/buffer.h"

bool demangle_ocaml(const char *name, struct buffer *out);
bool demangle_fortran(const char *name, struct buffer *out);
bool demangle_pascal(const char *name, struct buffer *out);
bool demangle_haskell(const char *name, struct buffer *out);
