#include "symbol_table.h"
#include "base/cursor.h"
#include "base/text.h"

enum {
	MAX_FORWARDER_SIZE = 32,
	MAX_SYMBOLS_SEARCHED = 30000,
	X86_JUMP = 0xe9,
	X86_SHORT_JUMP = 0xeb,
};

bool symbol_table_find_bounds(struct symbol_table *table, uint64_t rel_addr, struct objfile_function *bounds)
{
	struct objfile *file = module_files_main(table->files);
	if (objfile_function_at(file, rel_addr, bounds))
		return true;
	struct fde fde;
	if (!cfi_find(&table->eh_frame, rel_addr, &fde)) {
		if (!table->has_read_debug_frame)
			cfi_init_debug_frame(&table->debug_frame, module_files_dwarf(table->files));
		table->has_read_debug_frame = true;
		if (!cfi_find(&table->debug_frame, rel_addr, &fde))
			return false;
	}
	*bounds = (struct objfile_function){fde.start, fde.size, fde.start};
	return true;
}

static void add_symbol(void *context, const struct objfile_symbol *symbol)
{
	struct symbol_table *table = context;
	// One without a size is indexed by its first byte, and found by looking back.
	uint64_t end = symbol->rel_addr + MAX(symbol->size, 1);
	range_index_add(&table->symbol_index, symbol->rel_addr, end, (uint32_t)table->symbols.count);
	vec_push(&table->symbols, *symbol);
}

static bool is_vdso_name(const char *name)
{
	return text_starts_with(name, "__vdso_") || text_starts_with(name, "__kernel_");
}

// Where a jump with an operand of that size at the very end of the symbol leads, if to a function's start.
static bool find_jump_target(struct symbol_table *table, const struct objfile_symbol *symbol, size_t size,
                             struct objfile_function *body)
{
	struct cursor jump =
		cursor_at(objfile_bytes_at(table->files->binary, symbol->rel_addr), symbol->size - size - 1);
	if (cursor_u8(&jump) != (size == 1 ? X86_SHORT_JUMP : X86_JUMP))
		return false;
	int32_t distance = size == 1 ? (int8_t)cursor_u8(&jump) : (int32_t)cursor_u32(&jump);
	uint64_t target = symbol->rel_addr + symbol->size + (uint64_t)distance;
	return symbol_table_find_bounds(table, target, body) && body->rel_addr == target;
}

// On many x86 kernels a vDSO's function only jumps to a body whose own name was stripped.
static void name_vdso_bodies(struct symbol_table *table)
{
	for (size_t i = 0, count = table->symbols.count; i < count; i++) {
		struct objfile_symbol symbol = table->symbols.items[i];
		struct objfile_function body;
		if (symbol.size <= MAX_FORWARDER_SIZE && is_vdso_name(symbol.name) &&
		    (find_jump_target(table, &symbol, 4, &body) || find_jump_target(table, &symbol, 1, &body)))
			add_symbol(table,
			           &(struct objfile_symbol){symbol.name, body.rel_addr, body.size, .is_label = true});
	}
}

void symbol_table_init(struct symbol_table *table, const struct module_files *files)
{
	*table = (struct symbol_table){files};
	cfi_init_eh_frame(&table->eh_frame, module_files_main(files));
	struct objfile *sources[] = {files->debug, files->mini_debug, files->binary};
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		if (sources[i]) {
			objfile_symbols(sources[i], add_symbol, table);
			table->is_complete |= objfile_has_symbol_table(sources[i]);
		}
	}
	const char *arch = files->module.arch;
	if (!table->is_complete && files->binary && arch && text_starts_with(arch, "x86"))
		name_vdso_bodies(table);
	range_index_sort(&table->symbol_index);
}

void symbol_table_deinit(struct symbol_table *table)
{
	cfi_deinit(&table->eh_frame);
	cfi_deinit(&table->debug_frame);
	vec_deinit(&table->symbols);
	vec_deinit(&table->stubs);
	range_index_deinit(&table->symbol_index);
	range_index_deinit(&table->stub_index);
}

static size_t privacy(const char *name)
{
	if (is_vdso_name(name)) // its alias is the name of the C library's function that calls it
		return 0;
	if (text_starts_with(name, "__GI_")) // glibc's aliases for its own use
		return SIZE_MAX;
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R") ? 1 : 1 + strspn(name, "_");
}

// Whether `a` is the better of two names for one function: malloc rather than __libc_malloc.
static bool is_better(const struct objfile_symbol *a, const struct objfile_symbol *b, const char *hint)
{
	if (a->is_label != b->is_label)
		return b->is_label;
	if (!hint && a->is_ifunc != b->is_ifunc)
		return a->is_ifunc;
	if ((a->binding == OBJFILE_LOCAL) != (b->binding == OBJFILE_LOCAL))
		return b->binding == OBJFILE_LOCAL;
	if (privacy(a->name) != privacy(b->name))
		return privacy(a->name) < privacy(b->name);
	if (text_equal(a->name, hint) != text_equal(b->name, hint))
		return text_equal(a->name, hint);
	if (a->binding != b->binding)
		return a->binding > b->binding;
	size_t a_length = strcspn(a->name, "@"), b_length = strcspn(b->name, "@");
	return a_length != b_length ? a_length < b_length : strcmp(a->name, b->name) < 0;
}

static const struct objfile_symbol *find_sized(const struct symbol_table *table, uint64_t rel_addr,
                                               const char *hint)
{
	const struct objfile_symbol *best = NULL;
	struct range_search search = range_index_search(&table->symbol_index, rel_addr);
	for (const struct range *range; (range = range_index_next(&table->symbol_index, &search));) {
		const struct objfile_symbol *symbol = &table->symbols.items[range->row];
		if (best && symbol->rel_addr != best->rel_addr)
			break;
		if (symbol->size && (!best || is_better(symbol, best, hint)))
			best = symbol;
	}
	return best;
}

// The last symbol at or before the address, if it has no size. *room is the distance to the next.
static const struct objfile_symbol *find_unsized(const struct symbol_table *table, uint64_t rel_addr,
                                                 const char *hint, uint64_t *room)
{
	const struct range *ranges = table->symbol_index.ranges.items;
	size_t after = range_index_search(&table->symbol_index, rel_addr).left;
	const struct objfile_symbol *best = NULL;
	for (size_t i = after; i && ranges[i - 1].start == ranges[after - 1].start; i--) {
		const struct objfile_symbol *symbol = &table->symbols.items[ranges[i - 1].row];
		if (symbol->size)
			return NULL;
		if (!best || is_better(symbol, best, hint))
			best = symbol;
	}
	if (best)
		*room = after < table->symbol_index.ranges.count ? ranges[after].start - best->rel_addr : UINT64_MAX;
	return best;
}

// Without a size, a name must not run on into a neighbour that has none.
static bool find_by_bounds(struct symbol_table *table, uint64_t rel_addr, const char *hint,
                           struct linked_function *function)
{
	uint64_t room;
	const struct objfile_symbol *symbol = find_unsized(table, rel_addr, hint, &room);
	struct objfile_function bounds;
	if (symbol_table_find_bounds(table, rel_addr, &bounds)) {
		const struct objfile_symbol *first = find_unsized(table, bounds.entry, hint, &room);
		if (first && first->rel_addr == bounds.entry)
			symbol = first;
		else if (symbol && symbol->rel_addr < bounds.rel_addr)
			symbol = NULL;
		*function = (struct linked_function){symbol ? symbol->name : NULL, bounds.rel_addr, bounds.size};
		return true;
	}
	// Only PE's exports have a reach that allows for the names that were stripped.
	bool is_trusted = table->is_complete || text_equal(table->files->module.format, "pe");
	if (!symbol || !is_trusted || rel_addr - symbol->rel_addr >= symbol->reach ||
	    symbol_table_find_bounds(table, symbol->rel_addr, &bounds))
		return false;
	*function = (struct linked_function){symbol->name, symbol->rel_addr, MIN(room, symbol->reach)};
	return true;
}

bool symbol_table_find(struct symbol_table *table, uint64_t rel_addr, const char *hint,
                       struct linked_function *function)
{
	*function = (struct linked_function){0};
	const struct objfile_symbol *symbol = find_sized(table, rel_addr, hint);
	if (symbol)
		*function = (struct linked_function){symbol->name, symbol->rel_addr, symbol->size};
	else if (!find_by_bounds(table, rel_addr, hint, function))
		return false;
	// Left until now, since looking at every name would page them all in.
	if (function->name && !function->name[0])
		function->name = NULL;
	return true;
}

bool symbol_table_is_ada_program(struct symbol_table *table)
{
	// GNAT's binder writes this function. Looking for it in a huge program would page in all of its names.
	for (size_t i = 0;
	     !table->has_sought_ada && table->symbols.count < MAX_SYMBOLS_SEARCHED && i < table->symbols.count;
	     i++)
		table->is_ada_program |= text_equal(table->symbols.items[i].name, "adainit");
	table->has_sought_ada = true;
	return table->is_ada_program;
}

static void add_stub(void *context, const struct objfile_stub *stub)
{
	struct symbol_table *table = context;
	range_index_add(&table->stub_index, stub->rel_addr, stub->rel_addr + stub->size,
	                (uint32_t)table->stubs.count);
	vec_push(&table->stubs, *stub);
}

bool symbol_table_find_stub(struct symbol_table *table, uint64_t rel_addr, struct linked_function *function)
{
	struct objfile *binary = table->files->binary;
	if (!binary || !objfile_is_among_stubs(binary, rel_addr))
		return false;
	if (!table->has_read_stubs) {
		objfile_stubs(binary, add_stub, table);
		range_index_sort(&table->stub_index);
		table->has_read_stubs = true;
	}
	const struct range *range = range_index_find(&table->stub_index, rel_addr);
	if (!range)
		return false;
	const struct objfile_stub *stub = &table->stubs.items[range->row];
	*function = (struct linked_function){stub->target, stub->rel_addr, stub->size, true};
	struct linked_function resolver;
	if (!stub->target && symbol_table_find(table, stub->resolver, NULL, &resolver))
		function->name = resolver.name;
	return true;
}
