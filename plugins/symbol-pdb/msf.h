// The container of a PDB: numbered streams, each scattered over the file's blocks.
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct msf {
	struct span file;
	uint32_t block_size;
	VEC(struct msf_stream) streams;
	struct arena copies;
};

// The caller keeps `file` alive, and calls msf_deinit even after a failure.
bool msf_init(struct msf *msf, struct span file, pc_error *error);
void msf_deinit(struct msf *msf);
// In one piece, until msf_deinit. Empty when it is absent or damaged.
struct span msf_stream(struct msf *msf, uint32_t index);
