// Turns the kernel's events, from a file or a live session, into profcore's.
//
// Little arrives in the order in which it is needed. Each CPU has buffers of its own. A sample's user
// stack is logged only when its thread leaves the kernel, a cached stack is spelled out only when it
// leaves the cache, and what existed before the trace may be listed only at its end. So records wait
// twice: to be sorted by time, and then, as events, for what completes them.
#pragma once

#include "etl/record.h"
#include <profcore/profcore.h>

struct etl_settings {
	pc_sink *sink;
	uint64_t ticks_per_second;
	bool follows_all; // or only the processes that etl_decoder_follow names, and their children
	bool keeps_idle, keeps_waits;
	// Optional: improves a module just before it is emitted. New texts must last until the next call.
	void (*describe_module)(void *context, pc_module *module);
	void *context;
};

struct etl_decoder;

struct etl_decoder *etl_decoder_create(const struct etl_settings *settings);
void etl_decoder_destroy(struct etl_decoder *decoder);
// Must come before the flush that covers the process's start or rundown.
void etl_decoder_follow(struct etl_decoder *decoder, uint32_t pid);
// The time between samples, until the trace tells. The default is Windows's own, a millisecond.
void etl_decoder_set_interval(struct etl_decoder *decoder, uint64_t interval_ns);
// Copies the record.
void etl_decoder_add(struct etl_decoder *decoder, const struct etl_record *record);
// Takes the records up to `arrived_ticks` to be all in, and emits the events up to `settled_ticks`.
void etl_decoder_flush(struct etl_decoder *decoder, uint64_t arrived_ticks, uint64_t settled_ticks);
// Emits all that is left, with notes on what was missing. Returns how many samples there were in all.
uint64_t etl_decoder_finish(struct etl_decoder *decoder);

static inline uint64_t etl_ticks_to_ns(uint64_t ticks, uint64_t ticks_per_second)
{
	return ticks / ticks_per_second * NS_PER_SECOND +
	       ticks % ticks_per_second * NS_PER_SECOND / ticks_per_second;
}
