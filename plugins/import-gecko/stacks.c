#include "stacks.h"

#include "roundtrip/roundtrip.h"

#define MAX_INLINE_DEPTH 256

// From version 71 on, these say which of a frame's cells count.
enum frame_flags {
	FRAME_IS_INLINED = 1 << 0,
	FRAME_HAS_ADDRESS = 1 << 1,
	FRAME_HAS_CATEGORY = 1 << 2,
	FRAME_HAS_NATIVE_SYMBOL = 1 << 3,
	FRAME_HAS_LINE = 1 << 4
};

// From version 75 on, functions have them too.
#define FUNCTION_HAS_SOURCE (1 << 3)

void stacks_init(struct stacks *stacks, const struct document *document, const struct tables *tables,
                 pc_sink *sink)
{
	*stacks = (struct stacks){
		.document = document,
		.tables = tables,
		.strings = tables->strings.count ? &tables->strings : &document->shared.strings,
		.sink = sink,
		.nodes = NEW_ARRAY(struct node, tables->columns[STACK_FRAME].count),
		.plain_frames = NEW_ARRAY(const pc_location *, tables->columns[FRAME_FUNCTION].count),
	};
}

void stacks_deinit(struct stacks *stacks)
{
	free(stacks->nodes);
	free(stacks->plain_frames);
	vec_deinit(&stacks->frames);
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

static uint32_t category_of(const struct stacks *stacks, int64_t frame)
{
	const char *name = category_name(stacks, frame);
	if (text_equal(name, "Kernel"))
		return PC_CATEGORY_KERNEL;
	if (name && text_starts_with(name, "JIT"))
		return PC_CATEGORY_JIT;
	return stacks->document->own.is_present && !text_equal(name, "User") ? PC_CATEGORY_OTHER
	                                                                     : PC_CATEGORY_USER;
}

static pc_symbol symbol_of(const struct stacks *stacks, int64_t frame)
{
	const struct tables *tables = stacks->tables;
	int64_t function = cell(tables, FRAME_FUNCTION, frame), file = cell(tables, FUNCTION_FILE_NAME, function);
	int64_t flags = cell(tables, FUNCTION_FLAGS, function);
	if (file == ABSENT && (flags == ABSENT || (flags & FUNCTION_HAS_SOURCE)))
		file = cell(&stacks->document->shared, SOURCE_FILE_NAME, cell(tables, FUNCTION_SOURCE, function));
	return (pc_symbol){.name = text_at(stacks->strings, cell(tables, FUNCTION_NAME, function)),
	                   .file = text_at(stacks->strings, file),
	                   .line = line_number((uint64_t)frame_cell(tables, FRAME_LINE, FRAME_HAS_LINE, frame)),
	                   .function_line = line_number((uint64_t)cell(tables, FUNCTION_LINE, function))};
}

static const pc_location *intern_frame(const struct stacks *stacks, int64_t frame, const pc_symbol *symbols,
                                       uint32_t count)
{
	const struct tables *tables = stacks->tables;
	pc_location location = {sizeof location, .symbols = symbols, .symbol_count = count,
	                        .category = category_of(stacks, frame)};
	int64_t lib = frame_cell(tables, FRAME_LIB, FRAME_HAS_ADDRESS, frame);
	if (!tables->columns[FRAME_LIB].count)
		lib =
			cell(tables, RESOURCE_LIB, cell(tables, FUNCTION_RESOURCE, cell(tables, FRAME_FUNCTION, frame)));
	pc_module module;
	if ((uint64_t)lib < stacks->document->libs.count) {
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
	return stacks->sink->intern_location(stacks->sink, &location);
}

static bool resolve(struct stacks *stacks, int64_t row, struct node *node)
{
	pc_symbol symbols[MAX_INLINE_DEPTH];
	uint32_t count = 0;
	int64_t frame;
	do {
		frame = cell(stacks->tables, STACK_FRAME, row);
		symbols[count] = symbol_of(stacks, frame);
		node->caller = stacks_parent(stacks, row);
		if (!symbols[count++].name || node->caller >= row)
			return false;
		row = node->caller;
	} while (row >= 0 && count < MAX_INLINE_DEPTH && is_inlined(stacks->tables, frame));

	if (count > 1) {
		node->location = intern_frame(stacks, frame, symbols, count);
		return true;
	}
	if (!stacks->plain_frames[frame])
		stacks->plain_frames[frame] = intern_frame(stacks, frame, symbols, count);
	node->location = stacks->plain_frames[frame];
	return true;
}

bool stacks_fill(struct stacks *stacks, int64_t row, pc_sample_event *sample, pc_error *error)
{
	stacks->frames.count = 0;
	for (; row >= 0 && stacks->frames.count < PC_MAX_FRAMES; row = stacks->nodes[row].caller) {
		if ((uint64_t)row >= stacks->tables->columns[STACK_FRAME].count ||
		    (!stacks->nodes[row].location && !resolve(stacks, row, &stacks->nodes[row])))
			return fail(error,
			            "this Firefox profile is damaged, and needs to be copied or recorded again: "
			            "stack %" PRId64 " refers to a row that is not there",
			            row);
		vec_push(&stacks->frames, (pc_frame){PC_FRAME_LOCATION, .location = stacks->nodes[row].location});
	}
	sample->frames = stacks->frames.items;
	sample->frame_count = (uint32_t)stacks->frames.count;
	if (row >= 0)
		sample->flags |= PC_SAMPLE_TRUNCATED;
	else
		sample_flag_truncated_root(sample);
	return true;
}
