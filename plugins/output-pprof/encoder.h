// Writes pprof's protobuf. docs/formats.md says what the file holds.
#pragma once

#include <profcore/profcore.h>

// Only what the samples use is written, so a caller may pass a view with fewer samples or values.
void pprof_encode(const pc_host *host, const pc_profile *profile, pc_writer *writer);
