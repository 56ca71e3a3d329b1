// Finds the files behind a recording's mappings, which give only a file offset, and often no build id.
// A file of the same path on this machine may be another build, whose names would mislead, so without
// an id it has to pass other checks; one in a --symbol-dir has the user's word for it.
#pragma once

#include "importing/importing.h"

// An inode that matches no file.
#define INODE_FOREIGN UINT64_MAX

struct file_mapping {
	uint64_t pid, time_ns;
	uint64_t start, end, file_offset;
	const char *path;
	const char *build_id; // optional, in hex
	uint64_t inode;       // 0 if the system that recorded has none to give
};

struct binaries {
	const pc_host *host;
	pc_sink *sink;
	uint64_t recorded_ns;     // when the recording was last written, or UINT64_MAX
	VEC(struct binary) found; // one for each of `keys`
	struct text_table keys;
};

struct binaries binaries_of(const pc_host *host, pc_sink *sink, const pc_input *input);
void binaries_deinit(struct binaries *binaries);
// Fills in a mapping event, whose module lasts until the next call. False when no file was found, and
// rel_addr is then the file offset.
bool binaries_describe(struct binaries *binaries, const struct file_mapping *mapping,
                       pc_mapping_event *event);
// Notes the files that were passed over.
void binaries_finish(struct binaries *binaries);
// Whether a mapping of this name holds generated code rather than a file's.
bool path_is_anonymous(const char *path);
