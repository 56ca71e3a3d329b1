#include "resident.h"
#include <libproc.h>

uint64_t resident_bytes(uint64_t pid)
{
	struct proc_taskinfo info;
	int size = proc_pidinfo((int)pid, PROC_PIDTASKINFO, 0, &info, sizeof info);
	return size == (int)sizeof info ? info.pti_resident_size : 0;
}
