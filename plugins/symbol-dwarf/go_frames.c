// The layout of a tree's entries is that of inlinedCall in Go's src/runtime.
#include "go_frames.h"

enum {
	MAX_INLINE_DEPTH = 256
};

static struct dwarf_frame frame_at(const struct go_table *table, const struct go_function *function,
                                   uint64_t offset)
{
	int32_t file = go_table_value(table, function->file_program, offset);
	int32_t line = go_table_value(table, function->line_program, offset);
	if (file < 0 || line < 0)
		return (struct dwarf_frame){0};
	uint32_t path = go_table_u32(table, table->unit_files, ((uint64_t)function->unit + (uint32_t)file) * 4);
	return (struct dwarf_frame){.file = span_text(table->files, path), .line = (uint32_t)line};
}

// Moves *offset out to the call in the function itself.
static bool add_inlined_frames(struct go_frames *frames, const struct go_function *function, uint64_t *offset)
{
	const struct go_table *table = &frames->table;
	for (int32_t index; (index = go_table_value(table, function->inline_program, *offset)) >= 0;) {
		struct dwarf_frame frame = frame_at(table, function, *offset);
		struct span call = table->is_1_20 ? span_slice(function->inline_tree, (uint64_t)index * 16 + 4, 12)
		                                  : span_slice(function->inline_tree, (uint64_t)index * 20 + 12, 8);
		frame.name = go_table_name(table, go_table_u32(table, call, 0));
		*offset = go_table_u32(table, call, 4);
		frame.function_line = go_table_u32(table, call, 8);
		if (!call.size || !frame.name || *offset >= function->size || frames->list.count == MAX_INLINE_DEPTH)
			return false;
		vec_push(&frames->list, frame);
	}
	return true;
}

bool go_frames_lookup(struct go_frames *frames, uint64_t image_base, uint64_t rel_addr,
                      struct dwarf_place *place)
{
	struct go_function function;
	if (!go_table_function(&frames->table, rel_addr, &function))
		return false;
	uint64_t offset = rel_addr - function.start, start = image_base + function.start;
	if (go_table_value(&frames->table, function.line_program, offset) < 0) // padding, or C
		return false;
	frames->list.count = 0;
	struct dwarf_frame outermost = {0};
	if (add_inlined_frames(frames, &function, &offset))
		outermost = frame_at(&frames->table, &function, offset);
	else
		frames->list.count = 0;
	outermost.name = function.name;
	outermost.function_line = function.start_line;
	vec_push(&frames->list, outermost);
	*place = (struct dwarf_place){frames->list.items, frames->list.count, start, function.size, start};
	return true;
}
