#include "cabinet.h"
#include "base/mem.h"

static bool take(void *context, const void *bytes, size_t size, pc_error *error)
{
	free(mem_copy(bytes, size));
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	pc_error error;
	cabinet_extract((struct span){data, size}, 1 << 24, take, NULL, &error);
	return 0;
}
