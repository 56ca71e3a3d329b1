// Every process on a console gets its events, and none is ever suspended by it.
#include "os/job.h"

void witness_start(struct witness *witness)
{
}

void witness_stop(struct witness *witness)
{
}

void witness_tend(struct witness *witness)
{
}

bool witness_got_signal(struct witness *witness)
{
	return true;
}

bool job_includes(uint64_t pid)
{
	return true;
}
