// The processes of a recording: those whose task profcore holds, and the unreached, which belong in the
// profile but have not handed theirs over. One that never does gets a note that says why.
#pragma once

#include "base/text.h"
#include "process.h"

struct family {
	const pc_recording *recording;
	struct sampler *sampler;
	VEC(struct process *) processes;
	VEC(struct unreached) unreached;
	struct text_table noted; // the programs that have had their note
	uint64_t next_search_ns;
};

// Takes over the right to `task`.
void family_add(struct family *family, pid_t pid, task_t task, uint32_t change);
bool family_attach(struct family *family, pid_t pid, pc_error *error);
// A launched process, whose greeting is still to come.
void family_expect(struct family *family, pid_t pid);
// Looks for threads and processes that have come or gone.
void family_update(struct family *family);
bool family_is_empty(const struct family *family);
// Destroys the sampler too.
void family_deinit(struct family *family);
