#include "stacks.h"

#include "roundtrip/firefox.h"
#include "roundtrip/roundtrip.h"

#define MAX_INLINE_DEPTH 256

// From version 71 on, these say which of a frame's cells count.
enum frame_flags {
	FRAME_IS_INLINED = 1 << 0,
	FRAME_HAS_ADDRESS = 1 << 1,
	FRAME_HAS_CATEGORY = 1 << 2,
	FRAME_HAS_NATIVE_SYMBOL = 1 << 3,
	FRAME_HAS_LINE = 1 << 4,
	FRAME_HAS_PLACE = 1 << 6
};

// From version 75 on, functions have them too.
enum function_flags {
	FUNCTION_SCRIPT = 1 << 0,
	FUNCTION_FOR_SCRIPTS = 1 << 1,
	FUNCTION_HAS_SOURCE = 1 << 3
};

void stacks_init(struct stacks *stacks, const struct document *document, const struct tables *tables,
                 pc_sink *sink)
{
	*stacks = (struct stacks){
		.document = document,
		.tables = tables,
		.strings = tables->strings.count ? &tables->strings : &document->shared.strings,
		.tree = {sink},
		.tree_rows = NEW_ARRAY(uint32_t, tables->columns[STACK_FRAME].count),
		.plain_frames = NEW_ARRAY(const pc_location *, tables->columns[FRAME_FUNCTION].count),
	};
}

void stacks_deinit(struct stacks *stacks)
{
	call_tree_deinit(&stacks->tree);
	free(stacks->tree_rows);
	free(stacks->plain_frames);
	text_table_deinit(&stacks->files);
	vec_deinit(&stacks->missing);
}

int64_t stacks_parent(const struct stacks *stacks, int64_t row)
{
	int64_t offset = cell(stacks->tables, STACK_PREFIX_OFFSET, row);
	if (offset == ABSENT)
		return MAX(cell(stacks->tables, STACK_PREFIX, row), -1);
	// A bad offset gives the row itself, which is then refused.
	return offset == 0 ? -1 : offset < 0 || offset > row ? row : row - offset;
}

static int64_t frame_cell(const struct tables *tables, enum column_id id, enum frame_flags flag,
                          int64_t frame)
{
	int64_t flags = cell(tables, FRAME_FLAGS, frame);
	return flags == ABSENT || (flags & flag) ? cell(tables, id, frame) : ABSENT;
}

static bool is_inlined(const struct tables *tables, int64_t frame)
{
	return cell(tables, FRAME_INLINE_DEPTH, frame) > 0 ||
	       (cell(tables, FRAME_FLAGS, frame) & FRAME_IS_INLINED);
}

static const char *category_name(const struct stacks *stacks, int64_t frame)
{
	return text_at(&stacks->document->categories,
	               frame_cell(stacks->tables, FRAME_CATEGORY, FRAME_HAS_CATEGORY, frame));
}

const char *stacks_category(const struct stacks *stacks, int64_t row)
{
	return category_name(stacks, cell(stacks->tables, STACK_FRAME, row));
}

// `id` is the column that older versions have in place of the flag.
static bool function_is(const struct tables *tables, int64_t frame, enum column_id id,
                        enum function_flags flag)
{
	int64_t function = cell(tables, FRAME_FUNCTION, frame);
	return cell(tables, id, function) > 0 || (cell(tables, FUNCTION_FLAGS, function) & flag);
}

bool stacks_ends_in_added_label(const struct stacks *stacks, int64_t row)
{
	int64_t frame = cell(stacks->tables, STACK_FRAME, row),
			first_added = stacks->document->own.first_added_frame;
	// Only [preempted] may come from a backend too.
	if (!text_equal(category_name(stacks, frame), "Preempted"))
		return true;
	return first_added != ABSENT
	           ? frame >= first_added
	           : function_is(stacks->tables, frame, FUNCTION_IS_ADDED, FUNCTION_FOR_SCRIPTS);
}

// samply names a category after each tier of the engines that it knows.
static bool is_tier(const char *name)
{
	static const char *const tiers[] = {"JIT*",    "Interpreter", "Baseline*", "Maglev",     "Turbofan",
	                                    "Builtin", "Ion*",        "IC",        "Trampoline", "DFG",
	                                    "FTL",     "Wasm*",       "Reg?xp*",   "JavaScript", "Python"};
	for (size_t i = 0; name && i < COUNT_OF(tiers); i++)
		if (text_matches(name, tiers[i]))
			return true;
	return false;
}

static void classify_own(const struct stacks *stacks, int64_t frame, pc_location *location)
{
	const char *name = category_name(stacks, frame);
	location->language = text_at(&stacks->document->category_languages,
	                             frame_cell(stacks->tables, FRAME_CATEGORY, FRAME_HAS_CATEGORY, frame));
	int64_t subcategory = cell(stacks->tables, FRAME_SUBCATEGORY, frame);
	location->category = location->language           ? (uint32_t)MIN(MAX(subcategory, 0), PC_CATEGORY_OTHER)
	                     : text_equal(name, "User")   ? PC_CATEGORY_USER
	                     : text_equal(name, "Kernel") ? PC_CATEGORY_KERNEL
	                     : text_equal(name, "JIT")    ? PC_CATEGORY_JIT
	                                                  : PC_CATEGORY_OTHER;
}

static void classify_foreign(const struct stacks *stacks, int64_t frame, pc_location *location)
{
	const char *name = category_name(stacks, frame);
	if (function_is(stacks->tables, frame, FUNCTION_IS_SCRIPT, FUNCTION_SCRIPT))
		location->language = text_equal(name, "Python") ? PC_LANGUAGE_PYTHON : PC_LANGUAGE_JAVASCRIPT;
	location->category = text_equal(name, "Kernel") ? PC_CATEGORY_KERNEL
	                     : is_tier(name)            ? PC_CATEGORY_JIT
	                                                : PC_CATEGORY_USER;
}

static const char *file_at(struct stacks *stacks, int64_t string)
{
	const char *text = text_at(stacks->strings, string);
	AUTO_FREE char *file = text ? firefox_file_of_address(text) : NULL;
	return file ? text_table_intern(&stacks->files, file) : text;
}

static pc_symbol symbol_of(struct stacks *stacks, int64_t frame)
{
	const struct tables *tables = stacks->tables, *shared = &stacks->document->shared;
	int64_t function = cell(tables, FRAME_FUNCTION, frame), file = cell(tables, FUNCTION_FILE_NAME, function);
	int64_t flags = cell(tables, FUNCTION_FLAGS, function);
	int64_t line = frame_cell(tables, FRAME_LINE, FRAME_HAS_LINE, frame);
	if (file == ABSENT && (flags == ABSENT || (flags & FUNCTION_HAS_SOURCE)))
		file = cell(shared, SOURCE_FILE_NAME, cell(tables, FUNCTION_SOURCE, function));
	int64_t place = frame_cell(tables, FRAME_PLACE, FRAME_HAS_PLACE, frame);
	if (place >= 0) {
		file = cell(shared, SOURCE_FILE_NAME, cell(shared, PLACE_SOURCE, place));
		line = cell(shared, PLACE_LINE, place);
	}
	int64_t function_line =
		MAX(cell(tables, FUNCTION_LINE, function), cell(tables, FUNCTION_OWN_LINE, function));
	return (pc_symbol){.name = text_at(stacks->strings, cell(tables, FUNCTION_NAME, function)),
	                   .file = file_at(stacks, file),
	                   .line = line_number((uint64_t)line),
	                   .function_line = line_number((uint64_t)function_line)};
}

static const pc_location *intern_frame(const struct stacks *stacks, int64_t frame, const pc_symbol *symbols,
                                       uint32_t count)
{
	const struct tables *tables = stacks->tables;
	pc_location location = {sizeof location, .symbols = symbols, .symbol_count = count};
	(stacks->document->own.is_present ? classify_own : classify_foreign)(stacks, frame, &location);
	int64_t lib = frame_cell(tables, FRAME_LIB, FRAME_HAS_ADDRESS, frame);
	if (!tables->columns[FRAME_LIB].count)
		lib =
			cell(tables, RESOURCE_LIB, cell(tables, FUNCTION_RESOURCE, cell(tables, FRAME_FUNCTION, frame)));
	pc_module module;
	if ((uint64_t)lib < stacks->document->libs.count &&
	    !text_equal(stacks->document->libs.items[lib].path, FIREFOX_SOURCE_LIB)) {
		module = stacks->document->libs.items[lib];
		module.kind = location.category == PC_CATEGORY_KERNEL ? PC_MODULE_KERNEL : PC_MODULE_FILE;
		location.module = &module;
	}
	int64_t address = frame_cell(tables, FRAME_ADDRESS, FRAME_HAS_ADDRESS, frame);
	if (location.module && address >= 0) {
		location.flags = PC_LOCATION_HAS_ADDRESS;
		location.rel_addr = (uint64_t)address;
		int64_t symbol = frame_cell(tables, FRAME_NATIVE_SYMBOL, FRAME_HAS_NATIVE_SYMBOL, frame);
		int64_t start = cell(tables, SYMBOL_ADDRESS, symbol), size = cell(tables, SYMBOL_SIZE, symbol);
		if (start >= 0 && size > 0) {
			location.function_start = (uint64_t)start;
			location.function_size = (uint64_t)size;
		}
	}
	location_drop_made_up_name(&location);
	return stacks->tree.sink->intern_location(stacks->tree.sink, &location);
}

// The location at the leaf of stack *row, which then becomes the row above its real function, or -1.
// NULL if the file is damaged there.
static const pc_location *take_leaf(struct stacks *stacks, int64_t *row)
{
	pc_symbol symbols[MAX_INLINE_DEPTH];
	uint32_t count = 0;
	int64_t frame;
	do {
		frame = cell(stacks->tables, STACK_FRAME, *row);
		symbols[count] = symbol_of(stacks, frame);
		int64_t caller = stacks_parent(stacks, *row);
		if (!symbols[count++].name || caller >= *row)
			return NULL;
		*row = caller;
	} while (*row >= 0 && count < MAX_INLINE_DEPTH && is_inlined(stacks->tables, frame));

	if (count > 1)
		return intern_frame(stacks, frame, symbols, count);
	if (!stacks->plain_frames[frame])
		stacks->plain_frames[frame] = intern_frame(stacks, frame, symbols, count);
	return stacks->plain_frames[frame];
}

static uint32_t add_callee(struct stacks *stacks, uint32_t row, const pc_location *location)
{
	if (row == CALL_TREE_ROOT && location->symbol_count == 1 &&
	    text_equal(location->symbols->name, PC_TRUNCATED))
		return CALL_TREE_TRUNCATED;
	// A stack that gets too deep goes on under [truncated].
	pc_error ignored;
	while (!call_tree_add(&stacks->tree, &row, location, &ignored))
		row = CALL_TREE_TRUNCATED;
	return row;
}

static bool is_known(const struct stacks *stacks, int64_t row)
{
	return (uint64_t)row < stacks->tables->columns[STACK_FRAME].count && stacks->tree_rows[row];
}

bool stacks_emit(struct stacks *stacks, int64_t row, pc_sample_event sample, pc_error *error)
{
	while (row >= 0 && !is_known(stacks, row)) {
		int64_t leaf = row;
		const pc_location *location = take_leaf(stacks, &row);
		if (!location)
			return fail(error,
			            "this Firefox profile is damaged, and needs to be copied or recorded again: "
			            "stack %" PRId64 " refers to a row that is not there",
			            row);
		vec_push(&stacks->missing, (struct missing_stack){leaf, location});
	}
	uint32_t tree_row = row < 0 ? CALL_TREE_ROOT : stacks->tree_rows[row] - 1;
	while (stacks->missing.count) {
		struct missing_stack stack = stacks->missing.items[--stacks->missing.count];
		tree_row = add_callee(stacks, tree_row, stack.location);
		stacks->tree_rows[stack.row] = tree_row + 1;
	}
	call_tree_emit(&stacks->tree, tree_row, sample);
	return true;
}
