#include <windows.h>

#include "resident.h"
#include <psapi.h>

uint64_t resident_bytes(uint64_t pid)
{
	HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
	if (!process)
		return 0;
	PROCESS_MEMORY_COUNTERS counters;
	BOOL is_known = K32GetProcessMemoryInfo(process, &counters, sizeof counters);
	CloseHandle(process);
	return is_known ? counters.WorkingSetSize : 0;
}
