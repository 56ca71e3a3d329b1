// Machine code that came from no file, such as a copy of what a JIT compiler wrote.
#pragma once

#include "objfile/objfile.h"

// Has nothing but the bytes, which the caller keeps alive, at `rel_addr`.
struct objfile *objfile_open_raw(struct span code, uint64_t rel_addr);
