// Reads the input as a list of symbols, and as a cached table.
#include "kallsyms.h"
#include "base/text.h"
#include "touch.h"

static void look_up_some(struct span table)
{
	struct kernel_function function;
	for (uint64_t rel_addr = 0; rel_addr < 0x400; rel_addr += 0x40)
		if (kallsyms_find(table, rel_addr, &function))
			touch_symbols(&(pc_symbol){function.name}, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = text_copy_n((const char *)data, size);
	const struct kernel_driver *drivers[] = {NULL, &(struct kernel_driver){"disk", 0x9000}};
	for (size_t i = 0; i < COUNT_OF(drivers); i++) {
		SCOPED(buffer) table = {0};
		pc_error error;
		if (kallsyms_make_table(text, drivers[i], &table, &error))
			look_up_some(buffer_span(&table));
	}
	look_up_some((struct span){data, size});
	return 0;
}
