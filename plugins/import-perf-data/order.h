// Hands out a recording's records in time order, decompressed.
//
// perf copies each CPU's buffer in turn and then writes FINISHED_ROUND, so whatever is no later than the
// latest record of the round before can go. Only those two rounds are ever held, by reference.
#pragma once

#include "recording.h"

// `time_ns` is 0 for a record without a time. `event` is NULL for a sample of an unknown one.
typedef void record_fn(void *context, const struct perfrec *record, const struct event *event,
                       uint64_t time_ns);

// Notes damage, and keeps what comes before it. Fails only when the user interrupts.
bool order_records(struct recording *recording, const pc_host *host, pc_sink *sink, record_fn *handle,
                   void *context, pc_error *error);
