#pragma once

#include "base/buffer.h"

// Appends the qualified name, without parameters, which is how a PDB names procedures.
bool demangle_msvc(const char *name, struct buffer *out);
