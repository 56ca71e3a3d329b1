// For systems that the preloaded library is not made for.
#include "source.h"

static uint32_t start(void *host, const pc_recording *recording, pc_error *error)
{
	if (!heap_is_wanted(host))
		return PC_START_DECLINED;
	error_set(error,
	          "--heap works only on Linux, on x86-64 and arm64. Here, let jemalloc or gperftools write "
	          "a heap profile, and open it with `profcore load`");
	return PC_START_FAILED;
}

static const pc_source source = {sizeof source, .start = start};
const pc_interface heap_interfaces[] = {{PC_SOURCE, &source}, {0}};

bool heap_create(const pc_host *host, void **self, pc_error *error)
{
	*self = (void *)host;
	return true;
}

void heap_destroy(void *self)
{
}
