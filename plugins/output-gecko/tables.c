// The tables that all threads share. A module's row is also its row in libs and in resourceTable, and
// a function's is its row in funcTable.
#include "base/text.h"
#include "gecko.h"

#define UNKNOWN_DEBUG_ID "000000000000000000000000000000000"

// A row of frameTable. Negative numbers stand for none.
struct frame {
	int64_t address, lib, native_symbol, line;
	uint32_t function, depth, category;
};

struct tables {
	VEC(struct frame) frames;
	VEC(const pc_frame_row *) native_symbols; // a frame in each
	struct map native_symbol_rows;
	struct text_table files;
};

static void tables_deinit(struct tables *tables)
{
	vec_deinit(&tables->frames);
	vec_deinit(&tables->native_symbols);
	map_deinit(&tables->native_symbol_rows);
	text_table_deinit(&tables->files);
}

static int64_t row_or_minus_one(uint32_t row)
{
	return row == PC_NO_ROW ? -1 : (int64_t)row;
}

static int64_t line_or_minus_one(uint32_t line)
{
	return line ? (int64_t)line : -1;
}

static void write_optional(struct json_writer *json, int64_t number)
{
	if (number < 0)
		json_null(json);
	else
		json_integer(json, number);
}

static void write_constant(struct json_writer *json, const char *key, size_t length, const char *value)
{
	WRITE_COLUMN(json, key, length, json_raw(json, value));
}

// The viewer keeps addresses in 32 bits.
static bool has_address(const pc_frame_row *frame)
{
	return (frame->flags & PC_FRAME_HAS_ADDRESS) && frame->module != PC_NO_ROW && frame->address <= INT32_MAX;
}

static int64_t native_symbol_of(struct tables *tables, const pc_frame_row *frame)
{
	if (!has_address(frame) || (frame->flags & PC_FRAME_UNNAMED) || !frame->function_size ||
	    frame->function_start > INT32_MAX || frame->function_size > INT32_MAX)
		return -1;
	struct map_slot *slot =
		map_insert(&tables->native_symbol_rows, (uint64_t)frame->module << 32 | frame->function_start);
	if (!slot->number) {
		vec_push(&tables->native_symbols, frame);
		slot->number = tables->native_symbols.count;
	}
	return (int64_t)slot->number - 1;
}

static void collect_frames(struct tables *tables, const struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const pc_frame_row *frame = &profile->frames[i];
		struct frame row = {.address = has_address(frame) ? (int64_t)frame->address : -1,
		                    .lib = row_or_minus_one(frame->module),
		                    .native_symbol = native_symbol_of(tables, frame),
		                    .category = frame_category(profile, frame)};
		for (; row.depth < frame->line_count; row.depth++) {
			const pc_line_row *line = &profile->lines[frame->first_line + row.depth];
			row.function = line->function;
			row.line = line_or_minus_one(line->line);
			vec_push(&tables->frames, row);
		}
	}
	for (uint32_t i = 0; i < gecko->labels.count; i++)
		vec_push(&tables->frames, (struct frame){-1, -1, -1, -1, profile->function_count + i, 0,
		                                         gecko->labels.items[i].category});
}

static void write_frames(struct json_writer *json, const struct frame *frames, size_t count)
{
	json_begin_object(json_key(json, "frameTable"));
	WRITE_COLUMN(json, "func", count, json_integer(json, frames[row].function));
	WRITE_COLUMN(json, "lib", count, json_integer(json, frames[row].lib));
	WRITE_COLUMN(json, "address", count, json_integer(json, frames[row].address));
	WRITE_COLUMN(json, "nativeSymbol", count, write_optional(json, frames[row].native_symbol));
	WRITE_COLUMN(json, "inlineDepth", count, json_integer(json, frames[row].depth));
	WRITE_COLUMN(json, "line", count, write_optional(json, frames[row].line));
	WRITE_COLUMN(json, "category", count, json_integer(json, frames[row].category));
	write_constant(json, "subcategory", count, "0");
	write_constant(json, "column", count, "null");
	write_constant(json, "innerWindowID", count, "0");
	write_constant(json, "originalLocation", count, "null");
	end_table(json, count);
}

static pc_function_row function_at(const struct gecko *gecko, size_t row)
{
	const pc_profile *profile = gecko->profile;
	if (row < profile->function_count)
		return profile->functions[row];
	return (pc_function_row){.name = gecko->labels.items[row - profile->function_count].name,
	                         .module = PC_NO_ROW};
}

static int64_t source_of(struct tables *tables, const char *file)
{
	return file ? (int64_t)text_table_add(&tables->files, file) : -1;
}

static void write_functions(struct gecko *gecko, struct tables *tables)
{
	struct json_writer *json = &gecko->json;
	size_t count = gecko->profile->function_count + gecko->labels.count;
	json_begin_object(json_key(json, "funcTable"));
	WRITE_COLUMN(json, "name", count, write_string(gecko, function_at(gecko, row).name));
	WRITE_COLUMN(json, "resource", count,
	             json_integer(json, row_or_minus_one(function_at(gecko, row).module)));
	WRITE_COLUMN(json, "source", count,
	             write_optional(json, source_of(tables, function_at(gecko, row).file)));
	WRITE_COLUMN(json, "lineNumber", count,
	             write_optional(json, line_or_minus_one(function_at(gecko, row).line)));
	write_constant(json, "isJS", count, "false");
	write_constant(json, "relevantForJS", count, "false");
	write_constant(json, "columnNumber", count, "null");
	write_constant(json, "originalLocation", count, "null");
	end_table(json, count);
}

static void write_sources(struct gecko *gecko, const struct text_table *files)
{
	struct json_writer *json = &gecko->json;
	size_t count = files->texts.count;
	json_begin_object(json_key(json, "sources"));
	WRITE_COLUMN(json, "filename", count, write_string(gecko, files->texts.items[row]));
	write_constant(json, "id", count, "null");
	write_constant(json, "startLine", count, "1");
	write_constant(json, "startColumn", count, "1");
	write_constant(json, "sourceMapURL", count, "null");
	json_begin_array(json_key(json, "content"));
	write_source_contents(gecko, files);
	json_end_array(json);
	end_table(json, count);
	json_raw(json_key(json, "sourceLocationTable"), "{\"source\":[],\"line\":[],\"column\":[],\"length\":0}");
}

static void write_native_symbols(struct gecko *gecko, const pc_frame_row *const *frames, size_t count)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "nativeSymbols"));
	WRITE_COLUMN(json, "libIndex", count, json_integer(json, frames[row]->module));
	WRITE_COLUMN(json, "address", count, json_integer(json, (int64_t)frames[row]->function_start));
	WRITE_COLUMN(json, "functionSize", count, json_integer(json, (int64_t)frames[row]->function_size));
	WRITE_COLUMN(
		json, "name", count,
		write_string(gecko, profile->functions[profile->lines[frames[row]->first_line].function].name));
	end_table(json, count);
}

static void write_stacks(struct json_writer *json, const pc_stack_row *stacks, size_t count)
{
	json_begin_object(json_key(json, "stackTable"));
	WRITE_COLUMN(json, "frame", count, json_integer(json, stacks[row].frame));
	WRITE_COLUMN(json, "prefixOffset", count,
	             json_integer(json, stacks[row].parent == PC_NO_ROW ? 0 : (int64_t)row - stacks[row].parent));
	end_table(json, count);
}

static const char *module_name(const pc_module *module)
{
	return module->name ? module->name : "";
}

static void write_resources(struct gecko *gecko)
{
	struct json_writer *json = &gecko->json;
	size_t count = gecko->profile->module_count;
	json_begin_object(json_key(json, "resourceTable"));
	WRITE_COLUMN(json, "name", count, write_string(gecko, module_name(gecko->profile->modules[row])));
	write_constant(json, "host", count, "null");
	write_constant(json, "type", count, "1");
	end_table(json, count);
}

static void write_lib(struct json_writer *json, const pc_module *module)
{
	const char *name = module_name(module), *path = module->path ? module->path : name;
	json_begin_object(json);
	json_text(json_key(json, "name"), name);
	json_text(json_key(json, "path"), path);
	json_text(json_key(json, "debugName"), module->debug_path ? text_file_name(module->debug_path) : name);
	json_text(json_key(json, "debugPath"), module->debug_path ? module->debug_path : path);
	json_text(json_key(json, "breakpadId"), module->debug_id ? module->debug_id : UNKNOWN_DEBUG_ID);
	json_text(json_key(json, "codeId"), module->code_id);
	json_text(json_key(json, "arch"), module->arch ? module->arch : "");
	json_end_object(json);
}

void write_tables(struct gecko *gecko)
{
	struct json_writer *json = &gecko->json;
	SCOPED(tables) tables = {0};
	collect_frames(&tables, gecko);
	WRITE_COLUMN(json, "libs", gecko->profile->module_count, write_lib(json, gecko->profile->modules[row]));
	json_begin_object(json_key(json, "shared"));
	write_stacks(json, gecko->stacks.items, gecko->stacks.count);
	write_frames(json, tables.frames.items, tables.frames.count);
	write_functions(gecko, &tables);
	write_sources(gecko, &tables.files);
	write_native_symbols(gecko, tables.native_symbols.items, tables.native_symbols.count);
	write_resources(gecko);
	WRITE_COLUMN(json, "stringArray", gecko->strings.texts.count,
	             json_text(json, gecko->strings.texts.items[row]));
	json_end_object(json);
}
