#include "document.h"

#include "roundtrip/roundtrip.h"
#include "json/reader.h"

enum {
	MS_DECIMALS = 6,
	US_DECIMALS = 3,
	OLDEST_VERSION = 41, // the first with one list of libraries
	OWN_VERSION = 70,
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
	[FRAME_FLAGS] = {"frameTable", "flags"},
	[FUNCTION_NAME] = {"funcTable", "name"},
	[FUNCTION_RESOURCE] = {"funcTable", "resource"},
	[FUNCTION_FILE_NAME] = {"funcTable", "fileName"},
	[FUNCTION_SOURCE] = {"funcTable", "source"},
	[FUNCTION_LINE] = {"funcTable", "lineNumber"},
	[FUNCTION_FLAGS] = {"funcTable", "flags"},
	[RESOURCE_LIB] = {"resourceTable", "lib"},
	[SOURCE_FILE_NAME] = {"sources", "filename"},
	[SYMBOL_ADDRESS] = {"nativeSymbols", "address"},
	[SYMBOL_SIZE] = {"nativeSymbols", "functionSize"},
	[SAMPLE_STACK] = {"samples", "stack"},
	[SAMPLE_TIME] = {"samples", "time", MS_DECIMALS},
	[SAMPLE_TIME_DELTA] = {"samples", "timeDeltas", MS_DECIMALS},
	[SAMPLE_CPU_DELTA] = {"samples", "threadCPUDelta", US_DECIMALS},
	[SAMPLE_WEIGHT] = {"samples", "weight", MS_DECIMALS},
	[SAMPLE_COUNT] = {"samples", "count"},
	[MARKER_NAME] = {"markers", "name"},
	[MARKER_START] = {"markers", "startTime", MS_DECIMALS},
	[MARKER_END] = {"markers", "endTime", MS_DECIMALS},
	[MARKER_PHASE] = {"markers", "phase"},
};

struct parser {
	struct json_reader json;
	struct document *document;
};

// Loops over the members of an object or the items of an array. Anything else is skipped, as the
// format has null in many such places.
// NOLINTBEGIN(bugprone-macro-parentheses): `key` is a name being declared
#define each_key(key, parser) \
	for (const char *key = enter(parser, JSON_OBJECT) ? json_next_key(&(parser)->json) : NULL; key; \
	     (key) = json_next_key(&(parser)->json))
// NOLINTEND(bugprone-macro-parentheses)
#define each_item(parser) \
	for (bool is_array = enter(parser, JSON_ARRAY); is_array && json_next_item(&(parser)->json);)

// Skips the next value unless it has this type.
static bool is_next(struct parser *parser, enum json_type type)
{
	if (json_peek(&parser->json) == type)
		return true;
	json_skip(&parser->json);
	return false;
}

static bool enter(struct parser *parser, enum json_type type)
{
	return is_next(parser, type) &&
	       (type == JSON_ARRAY ? json_enter_array(&parser->json) : json_enter_object(&parser->json));
}

static int64_t read_fixed(struct parser *parser, unsigned decimals)
{
	return is_next(parser, JSON_NUMBER) ? json_read_fixed(&parser->json, decimals) : ABSENT;
}

static bool read_bool(struct parser *parser)
{
	return is_next(parser, JSON_BOOL) && json_read_bool(&parser->json);
}

static const char *keep(struct parser *parser, const char *text)
{
	return text_table_intern(&parser->document->texts, text);
}

// Ids come as text or as numbers.
static const char *read_text(struct parser *parser)
{
	if (json_peek(&parser->json) == JSON_NUMBER) {
		char digits[24];
		snprintf(digits, sizeof digits, "%" PRId64, json_read_integer(&parser->json));
		return keep(parser, digits);
	}
	return is_next(parser, JSON_TEXT) ? keep(parser, json_read_text(&parser->json)) : NULL;
}

static void read_texts(struct parser *parser, struct texts *texts)
{
	each_item (parser)
		vec_push(texts, read_text(parser));
}

// Reads an object for one text of it.
static const char *read_member(struct parser *parser, const char *name)
{
	const char *text = NULL;
	each_key (key, parser) {
		if (text_equal(key, name))
			text = read_text(parser);
		else
			json_skip(&parser->json);
	}
	return text;
}

static void read_column(struct parser *parser, struct column *column, unsigned decimals)
{
	each_item (parser)
		vec_push(column, read_fixed(parser, decimals));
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
	uint64_t index;
	if (own && text_to_number(own, 10, &index) && index < MAX_OWN_VALUES) {
		vec_resize(&track->tables.own_values, MAX_OWN_VALUES);
		read_column(parser, &track->tables.own_values.items[index], 0);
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
	vec_push(tracks, (struct track){.end_ns = ABSENT, .process_end_ns = ABSENT});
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

// The label and the value of an entry of meta.extra, or the key and the format of a marker's field.
static pc_metadata_row read_pair(struct parser *parser, const char *first, const char *second)
{
	pc_metadata_row pair = {0};
	each_key (key, parser) {
		if (text_equal(key, first))
			pair.key = read_text(parser);
		else if (text_equal(key, second))
			pair.value = read_text(parser);
		else
			json_skip(&parser->json);
	}
	return pair;
}

static void add_metadata(struct parser *parser, const char *key, const char *value)
{
	if (key && value)
		vec_push(&parser->document->metadata, (pc_metadata_row){key, value});
}

static void read_extra_section(struct parser *parser)
{
	const char *label = NULL;
	each_key (key, parser) {
		if (text_equal(key, "label")) {
			label = read_text(parser);
		} else if (text_equal(key, "entries") && !text_equal(label, "How to read it")) {
			each_item (parser) {
				pc_metadata_row entry = read_pair(parser, "label", "value");
				if (entry.value && text_equal(label, "Notes"))
					vec_push(&parser->document->notes, entry.value);
				else
					add_metadata(parser, entry.key, entry.value);
			}
		} else {
			json_skip(&parser->json);
		}
	}
}

static void read_marker_schema(struct parser *parser)
{
	const char *name = NULL;
	struct texts keys = {0};
	each_key (key, parser) {
		if (text_equal(key, "name")) {
			name = read_text(parser);
		} else if (text_equal(key, "fields") || text_equal(key, "data")) {
			each_item (parser) {
				pc_metadata_row field = read_pair(parser, "key", "format");
				if (text_equal(field.value, "unique-string"))
					vec_push(&keys, field.key);
			}
		} else {
			json_skip(&parser->json);
		}
	}
	vec_each (key, &keys)
		map_insert(&parser->document->string_fields, field_key(name, *key));
	vec_deinit(&keys);
}

static void read_own_facts(struct parser *parser, struct own_facts *own)
{
	own->is_present = true;
	each_key (key, parser) {
		if (text_equal(key, "timeline"))
			own->has_timeline = read_bool(parser);
		else if (text_equal(key, "intervalNs"))
			own->interval_ns = read_fixed(parser, 0);
		else if (text_equal(key, "durationNs"))
			own->duration_ns = read_fixed(parser, 0);
		else if (text_equal(key, "firstAddedFrame"))
			own->first_added_frame = read_fixed(parser, 0);
		else if (text_equal(key, "defaultValue"))
			own->default_value = read_fixed(parser, 0);
		else if (text_equal(key, "weightValue"))
			own->weight_value = read_fixed(parser, 0);
		else if (text_equal(key, "valueNames"))
			read_texts(parser, &own->value_names);
		else if (text_equal(key, "valueUnits"))
			read_texts(parser, &own->value_units);
		else
			json_skip(&parser->json);
	}
}

static void read_meta(struct parser *parser)
{
	struct document *document = parser->document;
	each_key (key, parser) {
		if (text_equal(key, "preprocessedProfileVersion"))
			document->version = read_fixed(parser, 0);
		else if (text_equal(key, "interval"))
			document->interval_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "startTime"))
			document->unix_time_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "profilingStartTime"))
			document->start_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "product"))
			document->product = read_text(parser);
		else if (text_equal(key, "arguments"))
			add_metadata(parser, PC_META_COMMAND, read_text(parser));
		else if (text_equal(key, "oscpu"))
			add_metadata(parser, PC_META_OS, read_text(parser));
		else if (text_equal(key, "CPUName"))
			add_metadata(parser, PC_META_CPU, read_text(parser));
		else if (text_equal(key, "profcore"))
			read_own_facts(parser, &document->own);
		else if (text_equal(key, "categories"))
			each_item (parser)
				vec_push(&document->categories, read_member(parser, "name"));
		else if (text_equal(key, "markerSchema"))
			each_item (parser)
				read_marker_schema(parser);
		else if (text_equal(key, "extra"))
			each_item (parser)
				read_extra_section(parser);
		else
			json_skip(&parser->json);
	}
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
	// A viewer that has saved our file again has upgraded it, and moved the rows that our facts refer to.
	document->own.is_present &= document->version == OWN_VERSION;
	return check_version(document->version, error);
}

static void tables_deinit(struct tables *tables)
{
	for (size_t id = 0; id < COLUMN_COUNT; id++)
		vec_deinit(&tables->columns[id]);
	vec_each (column, &tables->own_values)
		vec_deinit(column);
	vec_deinit(&tables->own_values);
	vec_deinit(&tables->strings);
}

static void tracks_deinit(struct tracks *tracks)
{
	vec_each (track, tracks) {
		tables_deinit(&track->tables);
		vec_deinit(&track->marker_types);
		vec_deinit(&track->marker_fields);
	}
	vec_deinit(tracks);
}

void document_deinit(struct document *document)
{
	vec_deinit(&document->own.value_names);
	vec_deinit(&document->own.value_units);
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
