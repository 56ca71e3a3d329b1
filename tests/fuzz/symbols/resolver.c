// Takes a binary and names addresses all over its code. What follows the text "RELATED FILE" stands in for
// every other file that it asks for: a debug file, .dwo, .dwp, dwz or object file.
#include "resolver.h"
#include "base/text.h"
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATOR "RELATED FILE"

enum {
	ADDRESS_COUNT = 48
};

struct fake_host {
	pc_host table;
	struct span related;
};

static bool locate(const pc_host *host, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	struct span related = ((const struct fake_host *)host)->related;
	if (!related.size)
		return false;
	int descriptor = memfd_create("related", 0);
	if (descriptor < 0 || write(descriptor, related.data, related.size) < 0)
		abort();
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", descriptor);
	pc_error refusal;
	bool is_accepted = accept(context, path, &refusal);
	close(descriptor);
	return is_accepted;
}

static void log_nothing(const pc_host *host, uint32_t level, const char *format, ...)
{
}

static void find(struct resolver *resolver, uint64_t rel_addr)
{
	pc_location location;
	if (!resolver_find(resolver, rel_addr, &location))
		return;
	for (uint32_t i = 0; i < location.symbol_count; i++) {
		const pc_symbol *symbol = &location.symbols[i];
		if (strlen(symbol->name) + strlen(symbol->file ? symbol->file : "") == SIZE_MAX ||
		    (symbol->line && !symbol->file))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake_host host = {{sizeof(pc_host), .log = log_nothing, .locate = locate}};
	const uint8_t *separator = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
	size_t own_size = separator ? (size_t)(separator - data) : size, skipped = own_size + strlen(SEPARATOR);
	host.related = span_slice((struct span){data, size}, skipped, size - skipped);
	pc_error error;
	struct objfile *binary = objfile_open((struct span){data, own_size}, NULL, &error);
	if (!binary)
		return 0;
	pc_module module = *objfile_identity(binary);
	module.path = module.name = "app";
	struct resolver resolver = {0};
	module_files_init_with(&resolver.files, &host.table, &module, binary);
	resolver_init(&resolver, &host.table);
	uint64_t start, end;
	objfile_code_bounds(binary, &start, &end);
	for (uint64_t i = 0; i < ADDRESS_COUNT; i++)
		find(&resolver, start - module.image_base + (end - start) / ADDRESS_COUNT * i);
	if (resolver.dwarf)
		dwarf_check(resolver.dwarf);
	resolver_deinit(&resolver);
	return 0;
}
