#include "kallsyms.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/vec.h"

enum {
	COUNT_SIZE = 4,
	ROW_SIZE = 8
};

struct symbol {
	uint64_t abs_addr;
	const char *name, *driver; // neither ends in a NUL
	size_t name_length, driver_length;
	char type;
};

struct symbol_list {
	VEC(struct symbol) symbols;
};

static void symbol_list_deinit(struct symbol_list *list)
{
	vec_deinit(&list->symbols);
}

// "ADDRESS TYPE NAME", and for a module's symbol "\t[MODULE]".
static bool parse_line(const char *line, struct symbol *symbol)
{
	*symbol = (struct symbol){0};
	if (!text_read_number(&line, 16, &symbol->abs_addr) || line[0] != ' ' || line[1] <= ' ' || line[2] != ' ')
		return false;
	symbol->type = line[1];
	symbol->name = line + 3;
	symbol->name_length = strcspn(symbol->name, " \t\r\n");
	const char *rest = symbol->name + symbol->name_length;
	symbol->driver = text_after(rest + strspn(rest, " \t"), "[");
	symbol->driver_length = symbol->driver ? strcspn(symbol->driver, "]\n") : 0;
	return symbol->name_length;
}

static bool part_equals(const char *part, size_t length, const char *text)
{
	return part && length == strlen(text) && !memcmp(part, text, length);
}

static bool name_ends_with(const struct symbol *symbol, const char *ending)
{
	size_t length = strlen(ending);
	return symbol->name_length >= length &&
	       !memcmp(symbol->name + symbol->name_length - length, ending, length);
}

static bool is_code(const struct symbol *symbol)
{
	return strchr("TtWw", symbol->type);
}

// Of the names at one address, the one with the lowest cost is what a programmer would look for.
static size_t cost_of_name(const struct symbol *symbol)
{
	bool marks_section = name_ends_with(symbol, "_text_start") || name_ends_with(symbol, "_text_end");
	size_t rank = !is_code(symbol) ? 3 : marks_section ? 2 : symbol->type != 'T';
	return rank << 24 | MIN(strspn(symbol->name, "_"), 255) << 16 | MIN(symbol->name_length, UINT16_MAX);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	return a->abs_addr != b->abs_addr ? COMPARE(a->abs_addr, b->abs_addr)
	                                  : COMPARE(cost_of_name(a), cost_of_name(b));
}

static void add_row(struct buffer *table, uint64_t rel_addr, size_t name_offset)
{
	buffer_add(table, (uint32_t[]){(uint32_t)rel_addr, (uint32_t)name_offset}, ROW_SIZE);
}

static void write_table(const struct symbol *symbols, size_t count, uint64_t base, uint64_t size,
                        struct buffer *table)
{
	SCOPED(buffer) rows = {0};
	SCOPED(buffer) names = {0};
	buffer_add_char(&names, '\0');
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &symbols[i];
		if (symbol->abs_addr < base || symbol->abs_addr - base >= size ||
		    (i && symbols[i - 1].abs_addr == symbol->abs_addr))
			continue;
		add_row(&rows, symbol->abs_addr - base, is_code(symbol) ? names.size : 0);
		if (is_code(symbol)) {
			buffer_add(&names, symbol->name, symbol->name_length);
			buffer_add_char(&names, '\0');
		}
	}
	add_row(&rows, size, 0);
	buffer_add(table, &(uint32_t){(uint32_t)(rows.size / ROW_SIZE)}, COUNT_SIZE);
	buffer_add(table, rows.data, rows.size);
	buffer_add(table, names.data, names.size);
}

bool kallsyms_make_table(const char *text, const struct kernel_driver *driver, struct buffer *table,
                         pc_error *error)
{
	SCOPED(symbol_list) list = {0};
	uint64_t base = driver ? driver->base : 0, end = 0, highest = 0;
	for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		struct symbol symbol;
		if (!parse_line(line, &symbol) ||
		    (driver ? !part_equals(symbol.driver, symbol.driver_length, driver->name)
		            : symbol.driver != NULL))
			continue;
		highest = MAX(highest, symbol.abs_addr);
		if (!driver && (part_equals(symbol.name, symbol.name_length, "_text") ||
		                (!base && part_equals(symbol.name, symbol.name_length, "_stext"))))
			base = symbol.abs_addr;
		if (!driver && part_equals(symbol.name, symbol.name_length, "_etext"))
			end = symbol.abs_addr;
		if (symbol.name[0] != '$' && !text_starts_with(symbol.name, ".L")) // an assembler's labels
			vec_push(&list.symbols, symbol);
	}
	if (!list.symbols.count)
		return fail(error, "no symbols of %s are listed", driver ? driver->name : "the kernel");
	if (!highest)
		return fail(error, "the kernel hides its addresses from this user; run as root, or: "
		                   "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
	if (!base)
		return fail(error, "the address where %s starts is missing", driver ? driver->name : "the kernel");
	// With no end given, nothing past the last symbol's page is known to belong to it.
	uint64_t size = driver && driver->size ? driver->size : (end ? end : (highest | 0xfff) + 1) - base;
	vec_sort(&list.symbols, compare_symbols);
	write_table(list.symbols.items, list.symbols.count, base, MIN(size, UINT32_MAX), table);
	return true;
}

static struct cursor row_at(struct span table, uint64_t index)
{
	return cursor_at(table, COUNT_SIZE + index * ROW_SIZE);
}

bool kallsyms_find(struct span table, uint64_t rel_addr, struct kernel_function *function)
{
	struct cursor header = cursor_of(table);
	uint32_t count = cursor_u32(&header), low = 0;
	for (uint32_t high = count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		struct cursor row = row_at(table, middle);
		if (cursor_u32(&row) <= rel_addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || low == count)
		return false;
	struct cursor rows = row_at(table, low - 1);
	function->start = cursor_u32(&rows);
	function->name = span_text(table, COUNT_SIZE + (uint64_t)count * ROW_SIZE + cursor_u32(&rows));
	function->size = cursor_u32(&rows) - function->start;
	return !rows.failed && function->name && function->name[0];
}
