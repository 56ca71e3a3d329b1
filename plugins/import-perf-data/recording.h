// What a perf.data says apart from its samples: the events, and the features that describe the machine.
// The layout is in Linux's tools/perf/Documentation/perf.data-file-format.txt. A file keeps these in
// sections around its records, and a pipe keeps them in records of their own.
#pragma once

#include "importing/importing.h"
#include "perfrec/perfrec.h"
#include "simpleperf.h"

enum tool_record_type {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_FIRST_SIMPLEPERF = 32768,
	RECORD_SIMPLEPERF_EVENT_ID = 32774,
};

struct event {
	struct perfrec_attr attr;
	const char *name; // NULL until recording_init returns
};

// Where a number lies in a tracepoint's raw data.
struct raw_field {
	uint64_t offset, size;
};

struct recording {
	struct cursor records;
	struct cursor first_records; // simpleperf's mappings from before it started
	bool is_cut;                 // perf did not finish the file, or its end is gone
	bool is_folder_part;         // of `perf record --threads`
	VEC(struct event) events;
	struct map event_of_id;
	struct text_table paths;
	VEC(const char *) build_ids;     // one for each of `paths`
	uint32_t machine;                // a pc_arch, or 0
	uint64_t unix_time_ns, clock_ns; // the same moment, if unix_time_ns is not 0
	const char *host_name, *os_release;
	const char *boot_id; // this machine's, if that is where the recording was made
	uint64_t sched_switch_config;
	struct raw_field previous_state, next_tid; // in sched_switch
	struct simpleperf_files simpleperf;
	struct arena arena;
};

// Emits what the features say as metadata. `recording` starts as {0}, and needs deinit either way.
bool recording_init(struct recording *recording, struct span bytes, pc_sink *sink, pc_error *error);
void recording_deinit(struct recording *recording);

// Like perfrec_next, but knows the tools' records that are larger than their size field says. Their
// payload becomes the body.
bool recording_next_record(struct cursor *records, struct perfrec *record);
// Takes in simpleperf's record of the ids that events got later.
void recording_add_ids(struct recording *recording, struct cursor body);
// The event that wrote a record of the kernel's, or NULL.
const struct event *recording_event_of(const struct recording *recording, const struct perfrec *record);
const struct event *recording_event_with_id(const struct recording *recording, uint64_t id);
// In hex, or NULL.
const char *recording_build_id(const struct recording *recording, const char *path);

// For recording.c.
void features_read(struct recording *recording, uint64_t feature, struct cursor body, pc_sink *sink);
void features_read_build_id(struct recording *recording, const struct perfrec *record);
void features_read_tracing_data(struct recording *recording, struct span data);
