// What `profcore doctor BINARY` says of a binary's symbols, lines and unwind tables.
#pragma once

#include <profcore/profcore.h>

void doctor_examine_binary(void *self, const char *path, pc_finding_fn *report, void *context);
