#include "resident.h"
#include <sys/param.h>
#include <sys/sysctl.h>
#include <sys/user.h>
#include <unistd.h>

uint64_t resident_bytes(uint64_t pid)
{
	int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, (int)pid};
	struct kinfo_proc info;
	size_t size = sizeof info;
	if (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) != 0 || size != sizeof info)
		return 0;
	return (uint64_t)info.ki_rssize * (uint64_t)sysconf(_SC_PAGESIZE);
}
