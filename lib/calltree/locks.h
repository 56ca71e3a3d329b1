// The table of contended locks, with both ends of each: who waited, and who held it meanwhile.
#pragma once

#include "calltree/functions.h"

// Values. The first two are on the waiter's stack, and the third on the stack that released the lock.
#define LOCK_CONTENTIONS "contentions"
#define LOCK_DELAY "delay"
#define LOCK_DELAY_CAUSED "delay_caused"
// Labels: the lock's name or address, and the thread that held a mutex when the waiter was read.
#define LOCK_LABEL "lock"
#define LOCK_OWNER_LABEL "owner"
// The one frame of delay whose holder is not known.
#define LOCK_NO_RELEASE "[no release seen]"

// Whether the profile was recorded with --locks. Other tools' profiles of contention have only one end.
bool locks_are_recorded(const pc_profile *profile);
// A heading and the first locks, each with at most `most_ends` rows for each end. `width` is at least 60.
void locks_add_table(struct buffer *out, const struct functions *functions, size_t most_locks,
                     size_t most_ends, size_t width);
