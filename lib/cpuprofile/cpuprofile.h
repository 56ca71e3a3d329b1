// V8's CPU profiles, as .cpuprofile files and Chrome's traces hold them. The new layout has a flat list of
// "nodes" and "timeDeltas"; the old one nests its nodes under "head" and has "timestamps".
#pragma once

#include "importing/importing.h"
#include "json/reader.h"

enum {
	MICROSECONDS_AS_NS = 3 // decimals for json_read_fixed
};

struct cpuprofile_node {
	int64_t id, hit_count, line;
	const char *name, *url;
};

struct cpuprofile_call {
	int64_t caller, callee; // ids of nodes
};

struct cpuprofile_tick {
	int64_t id, time_ns;
	size_t order;
};

// Starts as {&json, &texts}.
struct cpuprofile {
	struct json_reader *json;
	struct text_table *texts;
	VEC(struct cpuprofile_node) nodes;
	VEC(struct cpuprofile_call) calls;
	VEC(struct cpuprofile_tick) ticks;
	VEC(int64_t) times_ns;
	int64_t start_ns, read_node_count;
	bool has_deltas, has_all_ticks;
};

void cpuprofile_deinit(struct cpuprofile *profile);
// Reads the object that comes next.
void cpuprofile_read(struct cpuprofile *profile);
// Reads an array of times, which a trace keeps outside that object.
void cpuprofile_read_times(struct cpuprofile *profile, bool are_deltas);
// Adds the next of the chunks in which a trace holds a profile.
void cpuprofile_append(struct cpuprofile *profile, const struct cpuprofile *chunk);
// Leaves the ticks in the order of their times.
bool cpuprofile_emit(struct cpuprofile *profile, pc_sink *sink, uint64_t pid, uint64_t tid, pc_error *error);
