// V8's .cpuprofile, from Chrome's DevTools and `node --cpu-prof`. The new layout has a flat list of
// "nodes" and "timeDeltas"; the old one nests its nodes under "head" and has "timestamps".
#include "importing/importing.h"
#include "lines/banner.h"
#include "lines/scan.h"
#include "json/reader.h"

enum {
	PID = 1,
	MICROSECONDS_AS_NS = 3, // decimals for json_read_fixed
};

struct node {
	int64_t id, hit_count, line;
	const char *name, *url;
	pc_frame frame; // no location for the root
};

struct tick {
	int64_t id, time_ns;
	size_t order;
};

struct profile {
	struct json_reader json;
	VEC(struct node) nodes;
	VEC(struct tick) ticks;
	VEC(int64_t) times_ns;
	struct map node_of_id, parent_of_id;
	struct text_table texts;
	int64_t start_ns;
	bool has_deltas, has_all_ticks;
};

static void profile_deinit(struct profile *profile)
{
	json_reader_deinit(&profile->json);
	vec_deinit(&profile->nodes);
	vec_deinit(&profile->ticks);
	vec_deinit(&profile->times_ns);
	map_deinit(&profile->node_of_id);
	map_deinit(&profile->parent_of_id);
	text_table_deinit(&profile->texts);
}

// Any word can also be the name of a function, as "ph" is in minified code.
static bool has_key(const char *text, const char *quoted)
{
	while ((text = strstr(text, quoted))) {
		text = scan_blanks(text + strlen(quoted));
		if (*text == ':')
			return true;
	}
	return false;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = banner_end((const char *)head, '{');
	// A Chrome trace holds such nodes too, but inside its events.
	if (!text || has_key(text, "\"traceEvents\"") || has_key(text, "\"ph\"") || has_key(text, "\"selfSize\""))
		return PC_CONFIDENCE_NONE;
	if ((has_key(text, "\"nodes\"") || has_key(text, "\"head\"")) && has_key(text, "\"functionName\""))
		return PC_CONFIDENCE_LIKELY + 1;
	bool starts_with_samples =
		has_key(text, "\"timeDeltas\"") ||
		(has_key(text, "\"startTime\"") && has_key(text, "\"endTime\"") && has_key(text, "\"samples\""));
	return starts_with_samples ? PC_CONFIDENCE_WEAK + 1 : PC_CONFIDENCE_NONE;
}

static const char *read_text(struct profile *profile)
{
	return json_take_null(&profile->json)
	           ? ""
	           : text_table_intern(&profile->texts, json_read_text(&profile->json));
}

// The old layout has these fields in the node itself, and counts lines from 1.
static bool read_place(struct profile *profile, const char *key, struct node *node, int64_t first_line)
{
	if (text_equal(key, "functionName"))
		node->name = read_text(profile);
	else if (text_equal(key, "url"))
		node->url = read_text(profile);
	else if (text_equal(key, "lineNumber"))
		node->line = add_saturating(json_read_integer(&profile->json), 1 - first_line);
	else
		return false;
	return true;
}

static void read_call_frame(struct profile *profile, struct node *node)
{
	json_enter_object(&profile->json);
	for (const char *key; (key = json_next_key(&profile->json));)
		if (!read_place(profile, key, node, 0))
			json_skip(&profile->json);
}

// Returns the node's id. The JSON reader bounds the recursion.
static int64_t read_node(struct profile *profile)
{
	struct json_reader *json = &profile->json;
	// Old nodes may have no id, and theirs must not meet a real one.
	struct node node = {.id = INT64_MIN + (int64_t)profile->nodes.count, .url = ""};
	size_t row = profile->nodes.count;
	vec_push(&profile->nodes, node);
	VEC(int64_t) children = {0};
	int64_t parent = 0;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (text_equal(key, "id"))
			node.id = json_read_integer(json);
		else if (text_equal(key, "hitCount"))
			node.hit_count = json_read_integer(json);
		else if (text_equal(key, "parent"))
			parent = json_take_null(json) ? 0 : json_read_integer(json);
		else if (text_equal(key, "callFrame"))
			read_call_frame(profile, &node);
		else if (text_equal(key, "children") && json_peek(json) == JSON_ARRAY)
			for (json_enter_array(json); json_next_item(json);)
				vec_push(&children,
				         json_peek(json) == JSON_OBJECT ? read_node(profile) : json_read_integer(json));
		else if (!read_place(profile, key, &node, 1))
			json_skip(json);
	}
	// Of a node that the end of the file cuts, only one with children is known to have its name.
	if (node.name && (!json->failed || children.count)) {
		profile->nodes.items[row] = node;
		map_insert(&profile->node_of_id, (uint64_t)node.id)->number = row;
	}
	if (parent)
		map_insert(&profile->parent_of_id, (uint64_t)node.id)->number = (uint64_t)parent;
	vec_each (child, &children)
		map_insert(&profile->parent_of_id, (uint64_t)*child)->number = (uint64_t)node.id;
	vec_deinit(&children);
	return node.id;
}

static void read_times(struct profile *profile, bool are_deltas)
{
	profile->has_deltas = are_deltas;
	profile->times_ns.count = 0;
	for (json_enter_array(&profile->json); json_next_item(&profile->json);)
		vec_push(&profile->times_ns, json_read_fixed(&profile->json, MICROSECONDS_AS_NS));
	if (profile->json.failed)
		profile->times_ns.count = 0;
}

static void read_profile(struct profile *profile)
{
	struct json_reader *json = &profile->json;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (json_take_null(json)) {
			continue;
		} else if (text_equal(key, "nodes")) {
			for (json_enter_array(json); json_next_item(json);)
				read_node(profile);
		} else if (text_equal(key, "head")) {
			read_node(profile);
		} else if (text_equal(key, "samples")) {
			for (json_enter_array(json); json_next_item(json);)
				vec_push(&profile->ticks,
				         (struct tick){json_read_integer(json), .order = profile->ticks.count});
			profile->has_all_ticks = !json->failed;
		} else if (text_equal(key, "timeDeltas") || text_equal(key, "timestamps")) {
			read_times(profile, text_equal(key, "timeDeltas"));
		} else if (text_equal(key, "startTime")) {
			profile->start_ns = json_read_fixed(json, MICROSECONDS_AS_NS);
		} else if ((text_equal(key, "profile") || text_equal(key, "result")) &&
		           json_peek(json) == JSON_OBJECT) {
			read_profile(profile); // the debugging protocol's whole reply
		} else {
			json_skip(json);
		}
	}
}

static void name_node(struct node *node, pc_sink *sink)
{
	if (!node->name || text_equal(node->name, "(root)"))
		return;
	uint32_t line = node->line > 0 && node->line <= UINT32_MAX ? (uint32_t)node->line : 0;
	// Its place is all that tells one anonymous function from another.
	AUTO_FREE char *anonymous = *node->url
	                                ? text_format("(anonymous) %s:%" PRIu32, text_file_name(node->url), line)
	                                : text_copy("(anonymous)");
	const char *file = text_starts_with(node->url, "file:///") ? node->url + strlen("file://") : node->url;
	pc_symbol symbol = {*node->name ? node->name : anonymous, .file = *file ? file : NULL,
	                    .function_line = line};
	pc_location location = {sizeof location, .symbols = &symbol, .symbol_count = 1,
	                        .category =
	                            text_matches(node->name, "(*)") ? PC_CATEGORY_OTHER : PC_CATEGORY_JIT};
	node->frame = (pc_frame){PC_FRAME_LOCATION, .location = sink->intern_location(sink, &location)};
}

struct emitter {
	const struct profile *profile;
	pc_sink *sink;
	struct frame_list frames;
	uint64_t unknown_count;
};

static void emitter_deinit(struct emitter *emitter)
{
	frame_list_deinit(&emitter->frames);
}

static const struct node *find_node(const struct profile *profile, uint64_t id)
{
	const struct map_slot *slot = map_find(&profile->node_of_id, id);
	return slot ? &profile->nodes.items[slot->number] : NULL;
}

static bool emit_node(struct emitter *emitter, int64_t id, pc_sample_event sample, pc_error *error)
{
	const struct node *node = find_node(emitter->profile, (uint64_t)id);
	if (!node) {
		emitter->unknown_count++;
		return true;
	}
	emitter->frames.count = 0;
	for (size_t depth = 1; node; depth++) {
		if (!frame_count_check(depth, error))
			return false;
		if (node->frame.location)
			vec_push(&emitter->frames, node->frame);
		const struct map_slot *parent = map_find(&emitter->profile->parent_of_id, (uint64_t)node->id);
		node = parent ? find_node(emitter->profile, parent->number) : NULL;
		if (parent && !node)
			sample.flags = PC_SAMPLE_TRUNCATED;
	}
	sample.pid = sample.tid = PID;
	emit_sample(emitter->sink, &sample, &emitter->frames);
	return true;
}

static int compare_ticks(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;
	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

// As in DevTools, a sample lasts until the next, and the last one as long as the average.
static bool emit_timeline(struct profile *profile, struct emitter *emitter, pc_error *error)
{
	int64_t time_ns = profile->start_ns;
	for (size_t i = 0; i < profile->ticks.count; i++) {
		time_ns = add_saturating(profile->has_deltas ? time_ns : 0, profile->times_ns.items[i]);
		profile->ticks.items[i].time_ns = MAX(time_ns, 1);
	}
	// V8's deltas can be negative.
	vec_sort(&profile->ticks, compare_ticks);
	const struct tick *last = vec_last(&profile->ticks);
	int64_t interval_ns =
		(last->time_ns - profile->ticks.items[0].time_ns) / (int64_t)MAX(profile->ticks.count - 1, 1);
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .interval_ns = (uint64_t)interval_ns,
	                    .default_value = "wall"};
	emitter->sink->emit(emitter->sink, &run.header);
	vec_each (tick, &profile->ticks) {
		// V8 samples by the clock, whether or not the thread has a CPU.
		pc_value wall = {"wall", "nanoseconds", tick == last ? interval_ns : tick[1].time_ns - tick->time_ns};
		pc_sample_event sample = {
			.header.time_ns = (uint64_t)tick->time_ns, .count = 1, .values = &wall, .value_count = 1};
		if (!emit_node(emitter, tick->id, sample, error))
			return false;
	}
	return true;
}

static bool emit_samples(struct profile *profile, struct emitter *emitter, pc_error *error)
{
	bool has_ticks = profile->has_all_ticks && profile->ticks.count;
	if (has_ticks && profile->times_ns.count >= profile->ticks.count)
		return emit_timeline(profile, emitter, error);
	emit_no_timeline(emitter->sink, 0);
	for (size_t i = 0; i < (has_ticks ? profile->ticks.count : profile->nodes.count); i++) {
		int64_t id = has_ticks ? profile->ticks.items[i].id : profile->nodes.items[i].id;
		int64_t count = has_ticks ? 1 : profile->nodes.items[i].hit_count;
		if (count > 0 && !emit_node(emitter, id, (pc_sample_event){.count = count}, error))
			return false;
	}
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(bannerless) text = bannerless_of(input, '{');
	SCOPED(profile) profile = {json_reader_of(&text.input)};
	read_profile(&profile);
	if (profile.json.failed && !profile.json.is_cut)
		return json_finish(&profile.json, error);
	if (profile.json.failed)
		emit_note(sink, "the file is cut short; what comes before was imported, and may lack its times");
	emit_process_name(sink, PID, "JavaScript");
	vec_each (node, &profile.nodes)
		name_node(node, sink);
	SCOPED(emitter) emitter = {&profile, sink};
	if (!emit_samples(&profile, &emitter, error))
		return false;
	emit_lost(sink, emitter.unknown_count, "they name a node that the file does not have");
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-cpuprofile",
                .summary = "Reads the .cpuprofile files of Chrome, Node.js and Deno")
