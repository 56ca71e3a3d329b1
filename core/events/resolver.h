// Turns a sample's addresses into locations before the ring, for when the drain thread's mappings will
// not do: a source has mappings of its own, and what a process holds may outlast the code that made it.
#pragma once

#include "code/locations.h"
#include "code/spaces.h"
#include "feeds.h"

struct resolver {
	struct locations *locations;
	struct map known; // held locations, by a hash of module and address
	VEC(pc_frame) frames;
};

// Points the sample at frames that last until the next call.
void resolver_resolve(struct resolver *resolver, pc_sample_event *sample, const struct spaces *spaces,
                      struct feed *feed);
// Gives up its locations, and so their modules, once the feed's samples have been filed.
void resolver_reset(struct resolver *resolver, struct feed *feed);
