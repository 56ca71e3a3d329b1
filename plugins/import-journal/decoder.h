// Turns the journal's records into events. Starts as {.sink = sink}.
#pragma once

#include "base/hash.h"
#include <profcore/profcore.h>

struct decoder {
	pc_sink *sink;
	struct map modules; // by number; each is one allocation
	VEC(const pc_location *) locations;
	VEC(pc_frame) frames;
	VEC(pc_value) values;
	VEC(pc_label) labels;
	VEC(pc_symbol) symbols;
	uint64_t sample_count, unknown_count;
	bool has_ended;
};

// False at the first malformed record.
bool decoder_replay(struct decoder *decoder, struct span records);
void decoder_deinit(struct decoder *decoder);
