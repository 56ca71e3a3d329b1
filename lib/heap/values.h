// What a heap profile consists of, for those who make one and those who read one. The names and their order
// are pprof's.
#pragma once

#include "base/common.h"
#include <math.h>
#include <profcore/sink.h>

#define HEAP_ALLOC_OBJECTS "alloc_objects"
#define HEAP_ALLOC_SPACE "alloc_space"
#define HEAP_INUSE_OBJECTS "inuse_objects"
#define HEAP_INUSE_SPACE "inuse_space"
#define HEAP_SIZE_LABEL "bytes"

// Metadata, in bytes, about the whole recording so far.
#define HEAP_META_PEAK "heap_peak"
// These are of the process that had the most private resident memory.
#define HEAP_META_RESIDENT "heap_resident"
#define HEAP_META_UNEXPLAINED "heap_resident_unexplained"
#define HEAP_META_RESIDENT_PROCESS "heap_resident_process"

enum {
	HEAP_FIRST_LIVE_VALUE = 2,
	HEAP_VALUE_COUNT = 4,
};

struct heap_amount {
	int64_t objects, bytes;
};

static inline void heap_fill_values(pc_value values[HEAP_VALUE_COUNT], struct heap_amount allocated,
                                    struct heap_amount live)
{
	values[0] = (pc_value){HEAP_ALLOC_OBJECTS, "count", allocated.objects};
	values[1] = (pc_value){HEAP_ALLOC_SPACE, "bytes", allocated.bytes};
	values[2] = (pc_value){HEAP_INUSE_OBJECTS, "count", live.objects};
	values[3] = (pc_value){HEAP_INUSE_SPACE, "bytes", live.bytes};
}

// From the value at `first` on.
static inline void heap_describe_values(pc_sink *sink, size_t first, int64_t interval)
{
	pc_value values[HEAP_VALUE_COUNT];
	heap_fill_values(values, (struct heap_amount){0}, (struct heap_amount){0});
	for (size_t i = first; i < HEAP_VALUE_COUNT; i++) {
		pc_value_event event = {
			PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0),
			values[i].name,
			values[i].unit,
			{i >= HEAP_FIRST_LIVE_VALUE ? PC_VALUE_LEVEL : 0, interval, "space", "bytes"}};
		sink->emit(sink, &event.header);
	}
}

// How likely a block is to be sampled, where samples fall `interval` bytes apart on average.
static inline double heap_chance(double size, double interval)
{
	return interval <= 1 || size <= 0 ? 1 : -expm1(-size / interval);
}
