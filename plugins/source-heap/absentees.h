// Finds the programs that the backend saw start, and that never loaded the library. Any thread may call.
#pragma once

#include "base/hash.h"
#include "base/text.h"
#include "os/thread.h"

struct absentees {
	struct mutex mutex;
	VEC(struct sighting) sightings;
	struct text_table named;
};

void absentees_init(struct absentees *absentees);
void absentees_deinit(struct absentees *absentees);
void absentees_see_exec(struct absentees *absentees, uint64_t pid, uint64_t time_ns, const char *name);
void absentees_see_hello(void *absentees, uint64_t pid, uint64_t time_ns);
// Lists those that started before `time_ns`, and were never listed before.
void absentees_collect(struct absentees *absentees, uint64_t time_ns, struct buffer *names);
