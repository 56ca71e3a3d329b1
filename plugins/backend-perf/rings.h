// The kernel's buffers, and their records in time order. Each CPU has one ring for samples and, where
// locked memory allows, another for tasks and mappings: a flood of samples then costs no mapping, and a
// new mapping can wake the reader while its file is still there.
#pragma once

#include "plan.h"

struct ring {
	int descriptor; // of a quiet event on ourselves or on the CPU, so that the ring outlives any target
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t read_to;
	uint8_t *joined; // the record that wraps around the end, in one piece
};

struct cpu_rings {
	int cpu;
	struct ring samples, tasks; // the latter may have no size
};

struct ring_record {
	struct perfrec_origin origin;
	const uint8_t *bytes;
	uint32_t size, order;
	bool ends_full_ring; // so records may have been lost after it
};

struct rings {
	VEC(struct cpu_rings) cpus;
	VEC(struct ring_record) records;
};

// Takes the largest rings that can be locked, up to `wanted_size` for each CPU's samples.
bool rings_init(struct rings *rings, const struct plan *plan, size_t wanted_size, pc_error *error);
// Takes {0} too.
void rings_deinit(struct rings *rings);
const struct ring *rings_for_role(const struct cpu_rings *rings, enum role role);

// Fills `records` with those up to `time_ns`, which must have passed before the call. All that caused a
// record is then among them or came earlier, since the kernel writes a mapping before its code can run.
void rings_gather(struct rings *rings, const struct perfrec_attr *layout, uint64_t time_ns);
// Gives the gathered records' room back to the kernel.
void rings_release(struct rings *rings);
