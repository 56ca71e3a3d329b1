#include "parser.h"
#include "roundtrip/roundtrip.h"

enum {
	OLDEST_VERSION = 41, // the first with one list of libraries
	NEWEST_VERSION = 75
};

static const struct {
	const char *table, *name;
	unsigned decimals;
} known_columns[COLUMN_COUNT] = {
	[STACK_FRAME] = {"stackTable", "frame"},
	[STACK_PREFIX] = {"stackTable", "prefix"},
	[STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"},
	[FRAME_FUNCTION] = {"frameTable", "func"},
	[FRAME_LIB] = {"frameTable", "lib"},
	[FRAME_ADDRESS] = {"frameTable", "address"},
	[FRAME_NATIVE_SYMBOL] = {"frameTable", "nativeSymbol"},
	[FRAME_INLINE_DEPTH] = {"frameTable", "inlineDepth"},
	[FRAME_LINE] = {"frameTable", "line"},
	[FRAME_CATEGORY] = {"frameTable", "category"},
	[FRAME_SUBCATEGORY] = {"frameTable", "subcategory"},
	[FRAME_PLACE] = {"frameTable", "originalLocation"},
	[FRAME_FLAGS] = {"frameTable", "flags"},
	[FUNCTION_NAME] = {"funcTable", "name"},
	[FUNCTION_RESOURCE] = {"funcTable", "resource"},
	[FUNCTION_FILE_NAME] = {"funcTable", "fileName"},
	[FUNCTION_SOURCE] = {"funcTable", "source"},
	[FUNCTION_LINE] = {"funcTable", "lineNumber"},
	[FUNCTION_OWN_LINE] = {"funcTable", "profcoreLine"},
	[FUNCTION_IS_SCRIPT] = {"funcTable", "isJS"},
	[FUNCTION_IS_ADDED] = {"funcTable", "relevantForJS"},
	[FUNCTION_FLAGS] = {"funcTable", "flags"},
	[RESOURCE_LIB] = {"resourceTable", "lib"},
	[SOURCE_FILE_NAME] = {"sources", "filename"},
	[PLACE_SOURCE] = {"sourceLocationTable", "source"},
	[PLACE_LINE] = {"sourceLocationTable", "line"},
	[SYMBOL_ADDRESS] = {"nativeSymbols", "address"},
	[SYMBOL_SIZE] = {"nativeSymbols", "functionSize"},
	[SAMPLE_STACK] = {"samples", "stack"},
	[SAMPLE_TIME] = {"samples", "time", MS_DECIMALS},
	[SAMPLE_TIME_DELTA] = {"samples", "timeDeltas", MS_DECIMALS},
	[SAMPLE_CPU_DELTA] = {"samples", "threadCPUDelta", US_DECIMALS},
	[SAMPLE_WEIGHT] = {"samples", "weight", MS_DECIMALS},
	[SAMPLE_COUNT] = {"samples", "count"},
	[SAMPLE_NUMBER] = {"samples", "number"},
	[ALLOCATION_STACK] = {"nativeAllocations", "stack"},
	[ALLOCATION_TIME] = {"nativeAllocations", "time", MS_DECIMALS},
	[ALLOCATION_WEIGHT] = {"nativeAllocations", "weight"},
	[ALLOCATION_ADDRESS] = {"nativeAllocations", "memoryAddress"},
	[ALLOCATION_THREAD] = {"nativeAllocations", "threadId"},
	[MARKER_NAME] = {"markers", "name"},
	[MARKER_START] = {"markers", "startTime", MS_DECIMALS},
	[MARKER_END] = {"markers", "endTime", MS_DECIMALS},
	[MARKER_PHASE] = {"markers", "phase"},
};

static void read_column(struct parser *parser, struct column *column, unsigned decimals)
{
	each_item (parser)
		vec_push(column,
		         json_peek(&parser->json) == JSON_BOOL ? read_bool(parser) : read_fixed(parser, decimals));
}

static void read_weights(struct parser *parser, struct tables *tables)
{
	struct column *weights = &tables->columns[SAMPLE_WEIGHT], *large = &tables->columns[SAMPLE_LARGE_WEIGHT];
	each_item (parser) {
		bool is_number = is_next(parser, JSON_NUMBER);
		struct json_decimal number = is_number ? json_read_decimal(&parser->json) : (struct json_decimal){0};
		vec_push(weights, is_number ? json_decimal_fixed(number, MS_DECIMALS) : ABSENT);
		if (*vec_last(weights) == INT64_MAX || *vec_last(weights) == -INT64_MAX) {
			vec_resize(large, weights->count);
			*vec_last(large) = json_decimal_fixed(number, 0);
		}
	}
}

static void read_marker_data(struct parser *parser, struct track *track)
{
	const char *type = NULL;
	each_key (key, parser) {
		struct marker_field field = {track->marker_types.count, keep(parser, key)};
		if (text_equal(key, "type")) {
			type = read_text(parser);
		} else if (json_peek(&parser->json) == JSON_NUMBER) {
			field.number = json_read_number(&parser->json);
			vec_push(&track->marker_fields, field);
		} else if ((field.text = read_text(parser))) {
			vec_push(&track->marker_fields, field);
		}
	}
	vec_push(&track->marker_types, type);
}

static bool read_track_column(struct parser *parser, struct track *track, const char *table, const char *key)
{
	const char *own = text_after(key, "profcoreValue");
	struct own_columns *columns =
		text_equal(table, "samples") ? &track->own_samples : &track->own_allocations;
	uint64_t index;
	if (own && text_to_number(own, 10, &index) && index < MAX_OWN_VALUES) {
		vec_resize(&columns->values, MAX_OWN_VALUES);
		read_column(parser, &columns->values.items[index], 0);
	} else if (text_equal(key, "profcoreLabels")) {
		read_column(parser, &columns->labels, 0);
	} else if (text_equal(table, "samples") && text_equal(key, "weightType")) {
		track->weight_type = read_text(parser);
	} else if (text_equal(table, "markers") && text_equal(key, "data")) {
		each_item (parser)
			read_marker_data(parser, track);
	} else {
		return false;
	}
	return true;
}

// COLUMN_COUNT if there is none. Without a name, the table's first.
static size_t find_column(const char *table, const char *name)
{
	size_t id = 0;
	while (id < COLUMN_COUNT && !(text_equal(known_columns[id].table, table) &&
	                              (!name || text_equal(known_columns[id].name, name))))
		id++;
	return id;
}

// Reads the member `name` of a thread, a counter or, without a track, "shared".
static void read_table(struct parser *parser, const char *name, struct track *track)
{
	struct tables *tables = track ? &track->tables : &parser->document->shared;
	size_t first = find_column(name, NULL);
	if (text_equal(name, "stringArray")) {
		read_texts(parser, &tables->strings);
	} else if (first == COLUMN_COUNT) {
		json_skip(&parser->json);
	} else {
		const char *table = known_columns[first].table;
		each_key (key, parser) {
			size_t id = find_column(table, key);
			if (id == SAMPLE_WEIGHT)
				read_weights(parser, tables);
			else if (id < COLUMN_COUNT)
				read_column(parser, &tables->columns[id], known_columns[id].decimals);
			else if (!track || !read_track_column(parser, track, table, key))
				json_skip(&parser->json);
		}
	}
}

static void read_track(struct parser *parser, struct tracks *tracks)
{
	if (!is_next(parser, JSON_OBJECT))
		return;
	vec_push(tracks, (struct track){.end_ns = ABSENT, .process_end_ns = ABSENT, .process_labels = ABSENT});
	struct track *track = vec_last(tracks);
	each_key (key, parser) {
		if (text_equal(key, "name"))
			track->name = read_text(parser);
		else if (text_equal(key, "processName"))
			track->process_name = read_text(parser);
		else if (text_equal(key, "pid"))
			track->pid = read_text(parser);
		else if (text_equal(key, "tid"))
			track->tid = read_text(parser);
		else if (text_equal(key, "isMainThread"))
			track->is_main = read_bool(parser);
		else if (text_equal(key, "registerTime"))
			track->start_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "unregisterTime"))
			track->end_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "processStartupTime"))
			track->process_start_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "processShutdownTime"))
			track->process_end_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "profcoreProcessLabels"))
			track->process_labels = read_fixed(parser, 0);
		else if (text_equal(key, "category"))
			track->category = read_text(parser);
		else
			read_table(parser, key, track);
	}
}

// NULL for an id or a name that only fills the place.
static const char *read_identity(struct parser *parser)
{
	const char *text = read_text(parser);
	return text && text[strspn(text, "0")] ? text : NULL;
}

static void read_lib(struct parser *parser)
{
	pc_module module = {sizeof module};
	each_key (key, parser) {
		if (text_equal(key, "name"))
			module.name = read_text(parser);
		else if (text_equal(key, "path"))
			module.path = read_text(parser);
		else if (text_equal(key, "debugPath"))
			module.debug_path = read_text(parser);
		else if (text_equal(key, "breakpadId"))
			module.debug_id = read_identity(parser);
		else if (text_equal(key, "codeId"))
			module.code_id = read_identity(parser);
		else if (text_equal(key, "arch"))
			module.arch = read_identity(parser);
		else
			json_skip(&parser->json);
	}
	if (text_equal(module.debug_path, module.path) || !module.debug_path ||
	    !text_matches(module.debug_path, "*.???"))
		module.debug_path = NULL;
	if (text_equal(module.arch, "aarch64") || text_equal(module.arch, "arm64e"))
		module.arch = "arm64";
	if (!module.path)
		module.path = module.name ? module.name : "[unknown]";
	module_distrust_bare_path(&module);
	vec_push(&parser->document->libs, module);
}

static bool check_version(int64_t version, pc_error *error)
{
	if (version <= 0)
		return fail(error, "it is not in the Firefox Profiler's processed format; "
		                   "open it in that viewer and download it from there");
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return fail(error,
		            "it has version %" PRId64
		            " of the Firefox Profiler's format, and profcore reads %d to %d; "
		            "open it in that viewer instead",
		            version, OLDEST_VERSION, NEWEST_VERSION);
	return true;
}

bool document_read(struct document *document, pc_input *input, pc_error *error)
{
	struct parser state = {json_reader_of(input), document}, *parser = &state;
	document->start_ns = ABSENT;
	each_key (key, parser) {
		if (text_equal(key, "meta"))
			read_meta(parser);
		else if (text_equal(key, "shared"))
			each_key (table, parser)
				read_table(parser, table, NULL);
		else if (text_equal(key, "libs"))
			each_item (parser)
				read_lib(parser);
		else if (text_equal(key, "threads"))
			each_item (parser)
				read_track(parser, &document->threads);
		else if (text_equal(key, "counters"))
			each_item (parser)
				read_track(parser, &document->counters);
		else
			json_skip(&parser->json);
	}
	bool is_whole = json_finish(&parser->json, error);
	json_reader_deinit(&parser->json);
	if (!is_whole)
		return fail_within(error,
		                   "this Firefox profile is damaged, and needs to be copied or recorded again");
	vec_each (track, &document->threads) {
		document->has_allocations |= has_allocations(track);
		// We write timeDeltas, and the viewer makes times of them when it cuts a table.
		document->own.is_cut |= track->tables.columns[SAMPLE_TIME].count > 0;
	}
	return check_version(document->version, error);
}

static void tables_deinit(struct tables *tables)
{
	for (size_t id = 0; id < COLUMN_COUNT; id++)
		vec_deinit(&tables->columns[id]);
	vec_deinit(&tables->strings);
}

static void own_columns_deinit(struct own_columns *columns)
{
	vec_each (column, &columns->values)
		vec_deinit(column);
	vec_deinit(&columns->values);
	vec_deinit(&columns->labels);
}

static void tracks_deinit(struct tracks *tracks)
{
	vec_each (track, tracks) {
		tables_deinit(&track->tables);
		own_columns_deinit(&track->own_samples);
		own_columns_deinit(&track->own_allocations);
		vec_deinit(&track->marker_types);
		vec_deinit(&track->marker_fields);
	}
	vec_deinit(tracks);
}

void document_deinit(struct document *document)
{
	vec_deinit(&document->own.value_names);
	vec_deinit(&document->own.value_units);
	vec_deinit(&document->own.value_infos);
	vec_deinit(&document->own.note_kinds);
	vec_deinit(&document->own.labels);
	vec_deinit(&document->own.label_set_ends);
	vec_deinit(&document->category_languages);
	vec_deinit(&document->categories);
	vec_deinit(&document->notes);
	vec_deinit(&document->metadata);
	map_deinit(&document->string_fields);
	vec_deinit(&document->libs);
	tables_deinit(&document->shared);
	tracks_deinit(&document->threads);
	tracks_deinit(&document->counters);
	text_table_deinit(&document->texts);
}
