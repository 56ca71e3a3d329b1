// `profcore find FILE NAME...` prints where the symbol service finds each name, or "-".
#include <inttypes.h>
#include <profcore/profcore.h>
#include <stdio.h>

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	const pc_host *host = self;
	const pc_symbol_service *symbols = pc_service(host, PC_SYMBOL_SERVICE);
	// FILE may end in "=ID", the id that the module had when it was recorded.
	char path[256], id[128];
	int field_count = sscanf(operands[0], "%255[^=]=%127s", path, id);
	pc_module module = {sizeof module, .path = path, .pin_path = path,
	                    .code_id = field_count > 1 ? id : NULL};
	for (size_t i = 1; i < count; i++) {
		uint64_t rel_addr;
		if (symbols->find_symbol(host, &module, operands[i], &rel_addr))
			printf("%" PRIx64 "\n", rel_addr);
		else
			puts("-");
	}
	return 0;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {sizeof command, .run = run};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT, .name = "command-find",
	                                 .summary = "FILE NAME...: finds symbols", .interfaces = interfaces};
	return &plugin;
}
