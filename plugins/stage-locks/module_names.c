#include "module_names.h"

#include "base/text.h"
#include "objfile/symbols.h"

struct ranges {
	VEC(struct named_range) sorted;
	struct arena texts;
	uint64_t code_start, code_end; // rel_addr
};

// C++'s locks are pthreads'. Rust's names are mangled, but keep their words.
static const struct {
	enum lock_code code;
	const char *pattern;
} lock_functions[] = {
	{CODE_MUTEX, "*pthread_mutex_*lock*"},  {CODE_LOCK, "*pthread_rwlock_*lock*"},
	{CODE_LOCK, "*lll_lock_wait*"},         {CODE_LOCK, "_*Mutex*lock_contended*"},
	{CODE_LOCK, "_*RwLock*_contended*"},    {CODE_CONDITION, "*pthread_cond_*"},
	{CODE_CONDITION, "*pthread_barrier_*"}, {CODE_CONDITION, "syscall"},
};

static void add_symbol(void *context, const struct objfile_symbol *symbol)
{
	struct ranges *ranges = context;
	struct named_range range = {symbol->rel_addr, symbol->size};
	bool is_code = symbol->rel_addr >= ranges->code_start && symbol->rel_addr < ranges->code_end;
	for (size_t i = 0; is_code && !range.code && i < COUNT_OF(lock_functions); i++)
		range.code = text_matches(symbol->name, lock_functions[i].pattern) ? lock_functions[i].code : 0;
	if (range.size && (range.code || !is_code)) {
		range.name = arena_text(&ranges->texts, symbol->name);
		vec_push(&ranges->sorted, range);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct named_range *a = left, *b = right;
	return a->rel_addr != b->rel_addr ? COMPARE(a->rel_addr, b->rel_addr) : strcmp(a->name, b->name);
}

static struct ranges *read_ranges(const pc_host *host, const pc_module *module)
{
	struct ranges *ranges = NEW(struct ranges);
	struct span bytes = {0};
	pc_error ignored;
	bytes.data = host->module_contents(host, module, &bytes.size);
	struct objfile *file = bytes.data ? objfile_open(bytes, NULL, &ignored) : NULL;
	if (!file)
		return ranges;
	objfile_code_bounds(file, &ranges->code_start, &ranges->code_end);
	ranges->code_start -= objfile_identity(file)->image_base;
	ranges->code_end -= objfile_identity(file)->image_base;
	objfile_definitions(file, add_symbol, ranges);
	objfile_close(file);
	vec_sort(&ranges->sorted, compare_ranges);
	return ranges;
}

const struct named_range *module_names_find(struct module_names *names, const pc_mapping *mapping,
                                            uint64_t abs_addr)
{
	if (!mapping || !mapping->module || mapping->module->kind == PC_MODULE_JIT)
		return NULL;
	struct map_slot *slot = map_insert(&names->modules, mapping->module->id);
	if (!slot->pointer)
		slot->pointer = read_ranges(names->host, mapping->module);
	const struct ranges *ranges = slot->pointer;
	uint64_t rel_addr = abs_addr - mapping->start + mapping->rel_addr;
	size_t low = 0;
	for (size_t high = ranges->sorted.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (ranges->sorted.items[middle].rel_addr <= rel_addr)
			low = middle + 1;
		else
			high = middle;
	}
	const struct named_range *range = low ? &ranges->sorted.items[low - 1] : NULL;
	return range && rel_addr - range->rel_addr < range->size ? range : NULL;
}

void module_names_deinit(struct module_names *names)
{
	map_each (slot, &names->modules) {
		struct ranges *ranges = slot->pointer;
		vec_deinit(&ranges->sorted);
		arena_deinit(&ranges->texts);
		free(ranges);
	}
	map_deinit(&names->modules);
}
