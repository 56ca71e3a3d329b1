#include "os/file.h"
#include "resident.h"
#include <unistd.h>

uint64_t resident_bytes(uint64_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%" PRIu64 "/statm", pid);
	SCOPED(buffer) fields = {0};
	pc_error ignored;
	const char *space = file_read_all(path, &fields, &ignored) ? strchr(buffer_text(&fields), ' ') : NULL;
	const char *second = space ? space + 1 : "";
	uint64_t pages;
	return text_read_number(&second, 10, &pages) ? pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
