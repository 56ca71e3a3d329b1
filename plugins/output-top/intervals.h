// One profile after another from a live recording. A capture returns some time after its end, as it looks up
// symbols, so several threads take turns and no sample falls between them.
#pragma once

#include "base/vec.h"
#include "os/thread.h"
#include <profcore/host.h>

struct intervals {
	const pc_host *host;
	uint64_t start_ns, length_ns;
	struct taker {
		struct intervals *intervals;
		uint64_t next_number;
		struct thread thread;
		bool is_running;
	} takers[4];
	struct mutex mutex;
	struct condition changed;
	VEC(const pc_profile *) finished;
	bool is_ending;
};

void intervals_init(struct intervals *intervals, const pc_host *host, uint64_t length_ns);
bool intervals_start(struct intervals *intervals, pc_error *error);
// The oldest that is finished, for the caller to release; NULL if there is none yet.
const pc_profile *intervals_take(struct intervals *intervals);
// Once the recording has ended: waits for the last ones.
void intervals_finish(struct intervals *intervals);
void intervals_deinit(struct intervals *intervals);
