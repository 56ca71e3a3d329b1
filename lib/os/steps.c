#include "system.h"

// Signals come to the whole process, so this is one for the process too.
static _Atomic unsigned stops_answered;

bool requests_interrupted(void)
{
	return requests_get().stop_count > stops_answered;
}

void requests_begin_step(void)
{
	stops_answered = requests_get().stop_count;
}

void requests_defer(void)
{
	stops_answered = UINT32_MAX;
}
