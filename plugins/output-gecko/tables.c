// The tables that all threads share. A module's row is also its row in libs and in resourceTable.
#include "gecko.h"
#include "roundtrip/firefox.h"

// A row of frameTable. Negative numbers stand for none.
struct frame {
	int64_t address, lib, native_symbol, line;
	int64_t foreign_line; // a row of sourceLocationTable, in place of `line`
	uint32_t function, depth, category, subcategory;
};

// A row of funcTable.
struct function {
	uint32_t name, module, line;
	int64_t source;
	bool is_script;
	bool is_added;        // one of our labels, which the filter for scripts keeps too
	bool lacks_some_line; // the viewer would put such a frame's weight on the function's first line
};

// A line in another file than its function's.
struct foreign_line {
	uint32_t source, line;
};

struct tables {
	VEC(struct frame) frames;
	VEC(struct function) functions;
	struct row_index function_index;
	VEC(struct foreign_line) foreign_lines;
	VEC(const pc_frame_row *) native_symbols; // a frame in each
	struct map native_symbol_rows;
	struct text_table files;
	bool uses_source_lib;
};

static void tables_deinit(struct tables *tables)
{
	vec_deinit(&tables->frames);
	vec_deinit(&tables->functions);
	row_index_deinit(&tables->function_index);
	vec_deinit(&tables->foreign_lines);
	vec_deinit(&tables->native_symbols);
	map_deinit(&tables->native_symbol_rows);
	text_table_deinit(&tables->files);
}

static int64_t line_or_minus_one(uint32_t line)
{
	return line ? (int64_t)line : -1;
}

static void write_constant(struct json_writer *json, const char *key, size_t length, const char *value)
{
	WRITE_COLUMN(json, key, length, json_raw(json, value));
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

static int64_t source_of(struct tables *tables, const char *file)
{
	return file ? (int64_t)text_table_add(&tables->files, file) : -1;
}

// The call tree merges by row, so equal functions must share one.
static uint32_t function_row(struct tables *tables, struct function wanted)
{
	uint64_t hash = hash_mix(hash_mix(wanted.name, wanted.module), (uint64_t)wanted.source);
	struct row_search search = row_index_search(&tables->function_index, hash);
	for (uint32_t row; row_index_next(&tables->function_index, &search, &row);) {
		struct function *known = &tables->functions.items[row];
		if (known->name == wanted.name && known->module == wanted.module && known->source == wanted.source &&
		    known->is_added == wanted.is_added) {
			known->is_script |= wanted.is_script;
			known->lacks_some_line |= wanted.lacks_some_line;
			return row;
		}
	}
	row_index_add(&tables->function_index, hash, (uint32_t)tables->functions.count);
	vec_push(&tables->functions, wanted);
	return (uint32_t)tables->functions.count - 1;
}

static void add_frame(struct tables *tables, struct gecko *gecko, uint32_t index, const char *home_file)
{
	const pc_profile *profile = gecko->profile;
	const pc_frame_row *frame = &profile->frames[index];
	struct frame row = {.address = has_address(frame) ? (int64_t)frame->address : -1,
	                    .lib = row_or_minus_one(frame->module),
	                    .native_symbol = native_symbol_of(tables, frame),
	                    .category = frame_category(gecko, index)};
	if (row.category >= CATEGORY_FIRST_LANGUAGE)
		row.subcategory = MIN(frame->category, PC_CATEGORY_OTHER);
	if (home_file && frame->module == PC_NO_ROW) {
		tables->uses_source_lib = true;
		row.lib = profile->module_count;
		row.address = 0;
	}
	for (; row.depth < frame->line_count; row.depth++) {
		const pc_line_row *line = &profile->lines[frame->first_line + row.depth];
		const pc_function_row *function = &profile->functions[line->function];
		int64_t source = source_of(tables, function->file),
				home = row.depth ? source : source_of(tables, home_file);
		row.function =
			function_row(tables, (struct function){text_table_add(&gecko->strings, function->name),
		                                           function->module, function->line, home,
		                                           is_script(gecko, index), .lacks_some_line = !line->line});
		bool is_foreign = source != home && line->line;
		row.line = is_foreign ? -1 : line_or_minus_one(line->line);
		row.foreign_line = is_foreign ? (int64_t)tables->foreign_lines.count : -1;
		if (is_foreign)
			vec_push(&tables->foreign_lines, (struct foreign_line){(uint32_t)source, line->line});
		vec_push(&tables->frames, row);
	}
}

static void collect_frames(struct tables *tables, struct gecko *gecko)
{
	SCOPED(arena) arena = {0};
	const char **home_files = find_home_files(gecko, &arena);
	for (uint32_t i = 0; i < gecko->profile->frame_count; i++)
		add_frame(tables, gecko, i, home_files[i]);
	vec_each (label, &gecko->labels) {
		struct function function = {text_table_add(&gecko->strings, label->name), PC_NO_ROW, .source = -1,
		                            .is_added = true};
		vec_push(&tables->frames, (struct frame){-1, -1, -1, -1, -1, function_row(tables, function),
		                                         .category = label->category});
	}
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
	WRITE_COLUMN(json, "subcategory", count, json_integer(json, frames[row].subcategory));
	write_constant(json, "column", count, "null");
	write_constant(json, "innerWindowID", count, "0");
	WRITE_COLUMN(json, "originalLocation", count, write_optional(json, frames[row].foreign_line));
	end_table(json, count);
}

static void write_functions(struct json_writer *json, const struct function *functions, size_t count)
{
	json_begin_object(json_key(json, "funcTable"));
	WRITE_COLUMN(json, "name", count, json_integer(json, functions[row].name));
	WRITE_COLUMN(json, "resource", count, json_integer(json, row_or_minus_one(functions[row].module)));
	WRITE_COLUMN(json, "source", count, write_optional(json, functions[row].source));
	WRITE_COLUMN(
		json, "lineNumber", count,
		write_optional(json, functions[row].lacks_some_line ? -1 : line_or_minus_one(functions[row].line)));
	WRITE_COLUMN(json, "profcoreLine", count,
	             json_integer(json, functions[row].lacks_some_line ? functions[row].line : 0));
	WRITE_COLUMN(json, "isJS", count, json_bool(json, functions[row].is_script));
	WRITE_COLUMN(json, "relevantForJS", count, json_bool(json, functions[row].is_added));
	write_constant(json, "columnNumber", count, "null");
	write_constant(json, "originalLocation", count, "null");
	end_table(json, count);
}

static void write_foreign_lines(struct json_writer *json, const struct foreign_line *lines, size_t count)
{
	json_begin_object(json_key(json, "sourceLocationTable"));
	WRITE_COLUMN(json, "source", count, json_integer(json, lines[row].source));
	WRITE_COLUMN(json, "line", count, json_integer(json, lines[row].line));
	write_constant(json, "column", count, "1");
	end_table(json, count);
}

static void write_file_name(struct gecko *gecko, const char *file)
{
	AUTO_FREE char *address = firefox_address_of_file(file);
	write_string(gecko, address ? address : file);
}

static void write_sources(struct gecko *gecko, struct text_table *files)
{
	struct json_writer *json = &gecko->json;
	size_t count = files->texts.count;
	json_begin_object(json_key(json, "sources"));
	WRITE_COLUMN(json, "filename", count, write_file_name(gecko, files->texts.items[row]));
	write_constant(json, "id", count, "null");
	write_constant(json, "startLine", count, "1");
	write_constant(json, "startColumn", count, "1");
	write_constant(json, "sourceMapURL", count, "null");
	json_begin_array(json_key(json, "content"));
	write_source_contents(gecko, files);
	json_end_array(json);
	end_table(json, count);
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
	json_text(json_key(json, "breakpadId"), module->debug_id ? module->debug_id : FIREFOX_NO_DEBUG_ID);
	json_text(json_key(json, "codeId"), module->code_id);
	json_text(json_key(json, "arch"), module->arch ? module->arch : "");
	json_end_object(json);
}

void write_tables(struct gecko *gecko)
{
	struct json_writer *json = &gecko->json;
	SCOPED(tables) tables = {0};
	collect_frames(&tables, gecko);
	const pc_profile *profile = gecko->profile;
	const pc_module source_lib = {.name = FIREFOX_SOURCE_LIB};
	WRITE_COLUMN(json, "libs", (size_t)profile->module_count + tables.uses_source_lib,
	             write_lib(json, row < profile->module_count ? profile->modules[row] : &source_lib));
	json_begin_object(json_key(json, "shared"));
	write_stacks(json, gecko->stacks.items, gecko->stacks.count);
	write_frames(json, tables.frames.items, tables.frames.count);
	write_functions(json, tables.functions.items, tables.functions.count);
	write_foreign_lines(json, tables.foreign_lines.items, tables.foreign_lines.count);
	write_sources(gecko, &tables.files);
	write_native_symbols(gecko, tables.native_symbols.items, tables.native_symbols.count);
	write_resources(gecko);
	WRITE_COLUMN(json, "stringArray", gecko->strings.texts.count,
	             json_text(json, gecko->strings.texts.items[row]));
	json_end_object(json);
}
