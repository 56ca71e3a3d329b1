// What a channel's reader needs around it: shared memory as a hostile program left it, and a sink.
#pragma once

#include "channel/receiver.h"

// Spreads the input over the lists, and over the first messages and blocks.
struct channel_memory *memory_from(const uint8_t *data, size_t size);
// Reads all that each event points to, and stops at one that breaks the ABI.
extern pc_sink checking_sink;
