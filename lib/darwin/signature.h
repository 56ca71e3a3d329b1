// What a program's code signature lets a profiler do. The signature is read, not verified.
#pragma once

#include "base/common.h"

#define DEBUGGER_ENTITLEMENT "com.apple.security.cs.debugger"
#define DYLD_VARIABLES_ENTITLEMENT "com.apple.security.cs.allow-dyld-environment-variables"
#define ANY_LIBRARY_ENTITLEMENT "com.apple.security.cs.disable-library-validation"

// These take one CPU's 64-bit Mach-O file.
bool signature_grants(struct span file, const char *entitlement);
// Why dyld will not insert a library, with the remedy; or NULL.
const char *signature_refusal(struct span file);

// The same for a file of any kind, where a script is judged by its interpreter. The caller frees the result.
char *program_refusal(const char *path, const char *arch);
bool program_is_granted(const char *path, const char *arch, const char *entitlement);
