// Readers of the two files in which runtimes log their code. A file may still be growing, so each reader
// takes the whole records that are new, and picks up from there the next time.
#pragma once

#include "base/hash.h"
#include "code_table.h"
#include "os/file.h"

// By some time a perf map had `size` bytes. The new ones came after `after_ns`, the last of them at about
// `written_ns`.
struct growth {
	uint64_t size, after_ns, written_ns;
};

// A file's time stamp lags the write by up to one tick of the kernel.
#define FILE_CLOCK_TICK_NS (10 * NS_PER_MS)

// Starts as {0}. Set `bytes` before each read. Codes point back here, so it must not move.
struct code_log {
	struct span bytes;
	uint64_t read_size;
	uint64_t tail_hash; // of what was read last, to notice a file that was written anew
	uint64_t bad_count; // of records that were skipped
	struct arena names;
	bool is_jitdump, is_big_endian, has_times, is_from_v8;
	struct map lines_by_address; // offsets of line records that wait for their code
	struct map lines_by_load;    // the same, by the offset of their load record
	struct map loads_by_index;
};

void code_log_deinit(struct code_log *log);

void perf_map_read(struct code_log *log, const struct growth *growth, size_t growth_count,
                   struct code_table *table);

void jitdump_read(struct code_log *log, struct code_table *table);
// These take code from either kind of log, and give nothing for a perf map's.
struct span jitdump_code_bytes(const struct code *code);
uint32_t jitdump_thread(const struct code *code);
// Leaves `file` alone when only the line is known.
bool jitdump_find_line(const struct code *code, uint64_t code_offset, const char **file, uint32_t *line);
