// The unwind data of x64 Windows: .pdata, and the .xdata that it points to.
#pragma once

#include "objfile/objfile.h"
#include "unwind/rule.h"

// False where `pdata` has no entry, or a damaged one.
bool pe_rule(const struct objfile *file, struct span pdata, struct site site, struct rule *rule);
