#include "sleepers.h"

bool sleeper_read(uint64_t pid, uint64_t tid, struct sleeper *sleeper)
{
	return false;
}

void sleeper_add_kernel_frames(pc_sink *sink, pc_walk *walk)
{
}

uint64_t thread_inner_id(uint64_t pid, uint64_t tid)
{
	return tid;
}
