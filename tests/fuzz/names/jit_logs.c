// Reads the input as both kinds of log, first half written and then whole.
#include "code_log.h"
#include "runtimes.h"
#include "touch.h"

static void look_up_some(struct code_table *table)
{
	SCOPED(arena) texts = {0};
	for (size_t i = 0; i < MIN(table->codes.count, 32); i++) {
		struct code_match match = code_table_find(table, table->codes.items[i].start, i * NS_PER_MS);
		if (!match.count)
			abort();
		const struct code *code = match.candidates[0];
		pc_symbol symbol = runtime_parse_name(code->name, &texts);
		jitdump_find_line(code, i, &symbol.file, &symbol.line);
		touch_symbols(&symbol, 1);
		struct span bytes = jitdump_code_bytes(code);
		free(mem_copy(bytes.data, bytes.size));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(code_log) map = {0};
	SCOPED(code_log) dump = {0};
	SCOPED(code_table) table = {0};
	const struct growth growth[] = {{size / 3, 0, NS_PER_MS}, {size / 2, 8 * NS_PER_MS, 9 * NS_PER_MS}};
	for (size_t divisor = 2; divisor; divisor--) {
		map.bytes = dump.bytes = (struct span){data, size / divisor};
		perf_map_read(&map, growth, COUNT_OF(growth), &table);
		jitdump_read(&dump, &table);
		look_up_some(&table);
	}
	return 0;
}
