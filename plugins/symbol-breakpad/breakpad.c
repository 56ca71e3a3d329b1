// The records are those of Breakpad's docs/symbol_files.md.
#include "breakpad.h"
#include "base/text.h"
#include "demangle/demangle.h"

enum {
	MAX_LINE_LENGTH = 1 << 20,
	MAX_INLINE_DEPTH = 1024
};

struct breakpad_entry {
	uint64_t start, size;
	uint64_t offset; // of its line; 0 for a function that only the unwind records show
};

// A line of source, or a stretch of an inlined call and the line that made it.
struct breakpad_range {
	uint64_t start, size, line, file, origin, depth;
};

// A line without its end is one that a cut file left unfinished.
static bool skip_line(struct span text, uint64_t *offset)
{
	const uint8_t *newline =
		*offset < text.size ? memchr(text.data + *offset, '\n', text.size - *offset) : NULL;
	if (newline)
		*offset = (uint64_t)(newline - text.data) + 1;
	return newline;
}

// The copy lasts until the next call. NULL at the end.
static const char *next_line(struct breakpad *breakpad, uint64_t *offset)
{
	uint64_t start = *offset;
	if (!skip_line(breakpad->text, offset))
		return NULL;
	buffer_cut(&breakpad->line, 0);
	buffer_add(&breakpad->line, breakpad->text.data + start, MIN(*offset - start, MAX_LINE_LENGTH));
	buffer_cut(&breakpad->line, strcspn(buffer_text(&breakpad->line), "\r\n"));
	return buffer_text(&breakpad->line);
}

static bool read_field(const char **line, unsigned base, uint64_t *number)
{
	if (!text_read_number(line, base, number) || (**line && **line != ' '))
		return false;
	*line += **line == ' ';
	return true;
}

// "FUNC [m] START SIZE PARAMETER_SIZE NAME", or PUBLIC without the SIZE. Gives the name, or NULL.
static const char *parse_symbol(const char *line, struct breakpad_entry *entry)
{
	bool has_size = line[0] == 'F';
	line += strcspn(line, " ");
	line += text_starts_with(line, " m ") ? strlen(" m ") : *line == ' ';
	uint64_t parameter_size;
	return read_field(&line, 16, &entry->start) && (!has_size || read_field(&line, 16, &entry->size)) &&
	               read_field(&line, 16, &parameter_size)
	           ? line
	           : NULL;
}

static bool index_numbered(struct map *map, const char *rest, uint64_t offset)
{
	uint64_t number;
	if (!read_field(&rest, 10, &number))
		return false;
	map_insert(map, number)->number = offset;
	return true;
}

static bool index_line(struct breakpad *breakpad, const char *line, uint64_t offset, bool has_whole_cfi)
{
	const char *rest;
	struct breakpad_entry entry = {.offset = offset};
	if ((rest = text_after(line, "FILE ")))
		return index_numbered(&breakpad->files, rest, offset);
	if ((rest = text_after(line, "INLINE_ORIGIN ")))
		return index_numbered(&breakpad->origins, rest, offset);
	if (text_starts_with(line, "FUNC ") || text_starts_with(line, "PUBLIC ")) {
		if (!parse_symbol(line, &entry))
			return false;
		if (line[0] == 'P')
			vec_push(&breakpad->publics, entry);
		else if (entry.size)
			vec_push(&breakpad->functions, entry);
	} else if (has_whole_cfi && (rest = text_after(line, "STACK CFI INIT ")) &&
	           read_field(&rest, 16, &entry.start) && read_field(&rest, 16, &entry.size)) {
		vec_push(&breakpad->publics, (struct breakpad_entry){entry.start, entry.size});
	}
	return true;
}

// Of those that share an address, the search finds the one that sorts last: the first with a name.
static int compare_entries(const void *left, const void *right)
{
	const struct breakpad_entry *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->offset - 1, a->offset - 1);
}

// How many of the sorted entries start at or before `rel_addr`.
static size_t count_until(const struct breakpad_entry *entries, size_t count, uint64_t rel_addr)
{
	size_t low = 0;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (entries[middle].start <= rel_addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// A public symbol ends with its unwind record, or else where the next function of any kind starts.
static void bound_publics(struct breakpad *breakpad)
{
	struct breakpad_entry *publics = breakpad->publics.items;
	const struct breakpad_entry *functions = breakpad->functions.items;
	for (size_t i = 0; i < breakpad->publics.count; i++) {
		struct breakpad_entry *entry = &publics[i];
		if (i && publics[i - 1].start == entry->start)
			entry->size = publics[i - 1].size;
		if (entry->size)
			continue;
		size_t next = count_until(publics, breakpad->publics.count, entry->start);
		uint64_t end = next < breakpad->publics.count ? publics[next].start : UINT64_MAX;
		next = count_until(functions, breakpad->functions.count, entry->start);
		if (next < breakpad->functions.count)
			end = MIN(end, functions[next].start);
		bool is_function = next && functions[next - 1].start == entry->start;
		entry->size = is_function || end == UINT64_MAX ? 1 : end - entry->start;
	}
}

// "MODULE SYSTEM CPU ID NAME"
static bool check_header(const char *line, const char *debug_id, pc_error *error)
{
	if (!line || !text_starts_with(line, "MODULE "))
		return fail(error, "not a Breakpad symbol file");
	for (int field = 0; field < 3; field++) {
		line += strcspn(line, " ");
		line += *line == ' ';
	}
	size_t length = strcspn(line, " "), same = 0;
	while (same < length && debug_id[same] && (line[same] | 0x20) == (debug_id[same] | 0x20))
		same++;
	return (same == length && !debug_id[same]) ||
	       fail(error, "it is from another build: its id is %.*s, not %s", (int)length, line, debug_id);
}

bool breakpad_init(struct breakpad *breakpad, struct span text, const char *debug_id, pc_error *error)
{
	*breakpad = (struct breakpad){text};
	uint64_t offset = 0;
	const char *header = next_line(breakpad, &offset);
	if (!check_header(header, debug_id, error))
		return false;
	// On Windows, one function may have several unwind records.
	bool has_whole_cfi = !text_starts_with(header, "MODULE windows ");
	for (uint64_t start = offset; skip_line(text, &offset); start = offset) {
		// Most lines are line records, which start with a digit and can wait.
		if (text.data[start] < 'F' || text.data[start] > 'S')
			continue;
		const char *line = next_line(breakpad, &(uint64_t){start});
		breakpad->bad_count += !line || !index_line(breakpad, line, start, has_whole_cfi);
	}
	breakpad->bad_count += offset < text.size;
	vec_sort(&breakpad->functions, compare_entries);
	vec_sort(&breakpad->publics, compare_entries);
	bound_publics(breakpad);
	return true;
}

void breakpad_deinit(struct breakpad *breakpad)
{
	vec_deinit(&breakpad->functions);
	vec_deinit(&breakpad->publics);
	map_deinit(&breakpad->files);
	map_deinit(&breakpad->origins);
	buffer_deinit(&breakpad->line);
	vec_deinit(&breakpad->lines);
	vec_deinit(&breakpad->inlines);
	vec_deinit(&breakpad->answer);
	arena_deinit(&breakpad->answer_texts);
}

// "INLINE DEPTH LINE FILE ORIGIN" and then pairs of "START SIZE". The first version had no FILE.
static void load_inline(struct breakpad *breakpad, const char *rest)
{
	size_t spaces = 0;
	for (const char *at = rest; *at; at++)
		spaces += at[0] == ' ' && at[1];
	struct breakpad_range range = {.file = UINT64_MAX};
	if (!read_field(&rest, 10, &range.depth) || !read_field(&rest, 10, &range.line) ||
	    (spaces % 2 && !read_field(&rest, 10, &range.file)) || !read_field(&rest, 10, &range.origin) ||
	    range.depth >= MAX_INLINE_DEPTH)
		return;
	while (read_field(&rest, 16, &range.start) && read_field(&rest, 16, &range.size))
		vec_push(&breakpad->inlines, range);
}

static int compare_depths(const void *a, const void *b)
{
	return COMPARE(((const struct breakpad_range *)a)->depth, ((const struct breakpad_range *)b)->depth);
}

static void load_function(struct breakpad *breakpad, const struct breakpad_entry *function)
{
	breakpad->loaded = function;
	breakpad->lines.count = breakpad->inlines.count = 0;
	uint64_t offset = function->offset;
	skip_line(breakpad->text, &offset);
	for (const char *line; (line = next_line(breakpad, &offset));) {
		struct breakpad_range range = {0};
		if (text_starts_with(line, "FUNC ") || text_starts_with(line, "PUBLIC ") ||
		    text_starts_with(line, "STACK "))
			break;
		if (text_starts_with(line, "INLINE "))
			load_inline(breakpad, line + strlen("INLINE "));
		else if (read_field(&line, 16, &range.start) && read_field(&line, 16, &range.size) &&
		         read_field(&line, 10, &range.line) && read_field(&line, 10, &range.file))
			vec_push(&breakpad->lines, range);
	}
	vec_sort(&breakpad->inlines, compare_depths);
}

// The text of a FILE or an INLINE_ORIGIN, or NULL.
static const char *numbered_text(struct breakpad *breakpad, const struct map *map, uint64_t number)
{
	const struct map_slot *slot = map_find(map, number);
	const char *line = slot ? next_line(breakpad, &(uint64_t){slot->number}) : NULL;
	if (!line || !(line = strchr(line, ' ')))
		return NULL;
	line++;
	return read_field(&line, 10, &number) && *line ? arena_text(&breakpad->answer_texts, line) : NULL;
}

static void set_position(struct breakpad *breakpad, pc_symbol *symbol, const struct breakpad_range *range)
{
	symbol->file = numbered_text(breakpad, &breakpad->files, range->file);
	symbol->line = (uint32_t)range->line;
}

// Puts the inlined calls before the function, which is the answer's only symbol so far.
static void add_inlines_and_lines(struct breakpad *breakpad, uint64_t rel_addr)
{
	vec_each (call, &breakpad->inlines) {
		if (call->depth + 1 != breakpad->answer.count || rel_addr - call->start >= call->size)
			continue;
		set_position(breakpad, breakpad->answer.items, call);
		const char *name = numbered_text(breakpad, &breakpad->origins, call->origin);
		vec_resize(&breakpad->answer, call->depth + 2);
		memmove(breakpad->answer.items + 1, breakpad->answer.items, (call->depth + 1) * sizeof(pc_symbol));
		breakpad->answer.items[0] = (pc_symbol){name ? name : "[inlined function]"};
	}
	vec_each (line, &breakpad->lines)
		if (rel_addr - line->start < line->size) {
			set_position(breakpad, breakpad->answer.items, line);
			break;
		}
}

static const struct breakpad_entry *find_entry(const struct breakpad_entry *entries, size_t count,
                                               uint64_t rel_addr)
{
	count = count_until(entries, count, rel_addr);
	return count && rel_addr - entries[count - 1].start < entries[count - 1].size ? &entries[count - 1]
	                                                                              : NULL;
}

// NULL for the stand-ins that dump_syms writes where it knew no name.
static const char *name_of(struct breakpad *breakpad, const struct breakpad_entry *entry)
{
	const char *line = entry->offset ? next_line(breakpad, &(uint64_t){entry->offset}) : NULL;
	const char *name = line ? parse_symbol(line, &(struct breakpad_entry){0}) : NULL;
	if (!name || !name[0] || text_starts_with(name, "<unknown") || text_equal(name, "<name omitted>"))
		return NULL;
	SCOPED(buffer) scratch = {0};
	return arena_text(&breakpad->answer_texts, demangle(name, &scratch));
}

bool breakpad_find(struct breakpad *breakpad, uint64_t rel_addr, pc_location *location)
{
	const struct breakpad_entry *function =
		find_entry(breakpad->functions.items, breakpad->functions.count, rel_addr);
	const struct breakpad_entry *entry =
		function ? function : find_entry(breakpad->publics.items, breakpad->publics.count, rel_addr);
	if (!entry)
		return false;
	arena_deinit(&breakpad->answer_texts);
	breakpad->answer_texts = (struct arena){0};
	breakpad->answer.count = 0;
	const char *name = name_of(breakpad, entry);
	if (name)
		vec_push(&breakpad->answer, (pc_symbol){name});
	if (name && function) {
		if (breakpad->loaded != function)
			load_function(breakpad, function);
		add_inlines_and_lines(breakpad, rel_addr);
	}
	*location =
		(pc_location){sizeof *location, .function_start = entry->start, .function_size = entry->size,
	                  .symbols = breakpad->answer.items, .symbol_count = (uint32_t)breakpad->answer.count};
	return true;
}
