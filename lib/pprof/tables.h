// What pprof's and OTLP's writers both work out from a profile.
#pragma once

#include "base/hash.h"
#include <profcore/profcore.h>

// The samples that are alike, added up.
struct sums {
	VEC(pc_sample_row) samples;
	VEC(uint64_t) amounts; // of each sample's values in turn
	struct row_index index;
};

// Without `by_thread`, the threads of processes that have the same labels count as one.
void sums_init(struct sums *sums, const pc_profile *profile, bool by_thread);
void sums_deinit(struct sums *sums);

// The sampled part of a module, in whole pages.
struct code_range {
	uint32_t id;           // from 1; 0 for a module that no frame uses
	uint64_t start, limit; // rel_addrs; equal where no frame has an address
	uint64_t file_offset;
};

// One for each of the profile's modules, from these rows of its frames. The caller frees them.
struct code_range *code_ranges_create(const pc_host *host, const pc_profile *profile, const uint32_t *frames,
                                      size_t count);
// NULL where there had better be none.
const char *system_name(const pc_function_row *function);
bool labels_have_key(pc_label_set_row set, const char *key);
