// Turns events into the journal's records. Starts as {.host = host}.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include <profcore/profcore.h>

struct encoder {
	const pc_host *host;
	struct buffer records; // whole ones, for the owner to take away
	struct buffer body;
	struct map modules;   // the ids that have a record
	struct map locations; // from the core's id to the record's number
	uint64_t location_count;
};

// Adds the event's record, after those that it refers to.
void encoder_add(struct encoder *encoder, const pc_event *event);
void encoder_end(struct encoder *encoder);
void encoder_deinit(struct encoder *encoder);
