// Android's simpleperf puts the symbols that were hit into the recording, since the device's files are
// out of reach later. The layouts are in its record_file_format.h and record_file.proto.
#pragma once

#include "base/cursor.h"
#include "base/hash.h"

enum simpleperf_file_type {
	SIMPLEPERF_KERNEL,
	SIMPLEPERF_KERNEL_MODULE,
	SIMPLEPERF_ELF,
	SIMPLEPERF_DEX,
	SIMPLEPERF_SYMBOL_MAP,
};

struct simpleperf_symbol {
	uint64_t address, size;
	const char *name;
};

struct simpleperf_file {
	uint64_t type;
	uint64_t code_address, code_offset; // the same place; code_offset is UINT64_MAX in old recordings
	VEC(struct simpleperf_symbol) symbols;
	bool is_used; // set by the caller: the file itself is not here to do better
};

// Starts as {0}.
struct simpleperf_files {
	VEC(struct simpleperf_file) files; // one for each of `paths`
	struct text_table paths;
};

void simpleperf_files_read(struct simpleperf_files *files, struct cursor feature, bool is_protobuf);
void simpleperf_files_deinit(struct simpleperf_files *files);
// NULL when the recording has no symbols for the path.
struct simpleperf_file *simpleperf_file_of(const struct simpleperf_files *files, const char *path);
// The address that the file's symbols give to the start of a mapping.
uint64_t simpleperf_address_of(const struct simpleperf_file *file, uint64_t abs_addr, uint64_t file_offset);
const struct simpleperf_symbol *simpleperf_symbol_at(const struct simpleperf_file *file, uint64_t address);
