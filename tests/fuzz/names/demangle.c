#include "demangle/demangle.h"
#include "base/text.h"
#include "touch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *name = text_copy_n((const char *)data, size);
	SCOPED(buffer) scratch = {0};
	touch_symbols(&(pc_symbol){demangle(name, &scratch)}, 1);
	touch_symbols(&(pc_symbol){demangle_ada(name, &scratch)}, 1);
	return 0;
}
