#include "breakpad.h"
#include "touch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(breakpad) breakpad = {0};
	pc_error error;
	if (!breakpad_init(&breakpad, (struct span){data, size}, "ABC0", &error))
		return 0;
	pc_location location;
	for (uint64_t rel_addr = 0; rel_addr < 0x100; rel_addr += 4)
		if (breakpad_find(&breakpad, rel_addr, &location))
			touch_symbols(location.symbols, location.symbol_count);
	return 0;
}
