// profcore's end of the memory that it shares with a preloaded library. Any process of the recording can
// write anything there at any moment, so all of it is outside bytes.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "channel/layout.h"
#include <profcore/backend.h>

// Starts as {0}.
struct channel {
	struct channel_memory *memory;
	int id;
	int library_descriptor; // or 0
	struct buffer body;
	uint32_t *order; // of the messages being read
};

// Makes the memory, which vanishes with its last user, however profcore ends.
bool channel_init(struct channel *channel, pc_error *error);
// Has launched programs load preload/libprofcore-NAME.so, which finds the channel in `variable`.
bool channel_preload(struct channel *channel, const pc_recording *recording, const char *name,
                     const char *variable, pc_error *error);
void channel_deinit(struct channel *channel);

// `body` is a copy, and lasts for the call.
typedef void channel_message_fn(void *context, const struct message *message, struct span body);
// Visits the messages that were sent since the last call, in order, and returns their number.
size_t channel_read(struct channel *channel, channel_message_fn *visit, void *context);
