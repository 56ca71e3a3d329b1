// For CPUs where a system call that a stop has cut cannot be made again without having traced its start.
#include "capture_pause.h"

#include <profcore/runtime.h>

bool pauses_take_sample(struct pauses *pauses, const struct perfrec_sample *sample)
{
	if (!pauses->has_advised)
		emitter_note_of_kind(pauses->emitter, PC_NOTE_RUNTIME,
		                     "script frames are missing; run as root, or use --backend ptrace");
	pauses->has_advised = true;
	return false;
}

bool pauses_cause_wait(const struct pauses *pauses, uint32_t tid)
{
	return false;
}

void pauses_run(struct pauses *pauses)
{
}

bool pauses_are_busy(const struct pauses *pauses)
{
	return false;
}

void pauses_end_thread(struct pauses *pauses, uint32_t tid)
{
}

void pauses_deinit(struct pauses *pauses)
{
}
