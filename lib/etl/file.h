// An ETL file: a run of buffers, each holding the events of one CPU.
#pragma once

#include "base/error.h"
#include "etl/record.h"

struct etl_header {
	uint64_t ticks_per_second;
	uint64_t start_ticks, start_unix_ns;
	uint32_t windows_build, cpu_count, events_lost, buffers_lost;
};

// Needs only the file's first bytes.
bool etl_header_read(struct span file, struct etl_header *header, pc_error *error);

struct etl_damage {
	uint64_t bad_buffers;  // of which some or all events could not be read
	uint64_t unread_bytes; // at the end of the file
};

// Visits the kernel's events in the file's order, which is not that of time.
struct etl_damage etl_file_read(struct span file,
                                void (*visit)(void *context, const struct etl_record *record), void *context);
