// Turns perf's records of mapped code into mapping events.
#pragma once

#include "importing/binaries.h"
#include "recording.h"

// These fail when the record is damaged.
bool mappings_add(struct recording *recording, struct binaries *binaries, const struct perfrec *record,
                  uint64_t time_ns);
// A KSYMBOL record: code that the kernel generated, such as a BPF program.
bool mappings_add_kernel_code(pc_sink *sink, const struct perfrec *record, uint64_t time_ns);
