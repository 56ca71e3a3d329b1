// For CPUs where a system call that a stop has cut cannot be made again without having traced its start.
#include "capture_pause.h"

bool pauses_take_sample(struct pauses *pauses, const struct perfrec_sample *sample)
{
	if (!pauses->last_sample_ns++)
		emitter_note(pauses->emitter, "script frames are missing; run as root, or use --backend ptrace");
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
