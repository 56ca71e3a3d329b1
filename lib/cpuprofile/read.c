#include "cpuprofile/cpuprofile.h"

void cpuprofile_deinit(struct cpuprofile *profile)
{
	vec_deinit(&profile->nodes);
	vec_deinit(&profile->calls);
	vec_deinit(&profile->ticks);
	vec_deinit(&profile->times_ns);
}

static const char *read_text(struct cpuprofile *profile)
{
	return json_take_null(profile->json) ? ""
	                                     : text_table_intern(profile->texts, json_read_text(profile->json));
}

// The old layout has these fields in the node itself, and counts lines from 1.
static bool read_place(struct cpuprofile *profile, const char *key, struct cpuprofile_node *node,
                       int64_t first_line)
{
	if (text_equal(key, "functionName"))
		node->name = read_text(profile);
	else if (text_equal(key, "url"))
		node->url = read_text(profile);
	else if (text_equal(key, "lineNumber"))
		node->line = add_saturating(json_read_integer(profile->json), 1 - first_line);
	else
		return false;
	return true;
}

static void read_call_frame(struct cpuprofile *profile, struct cpuprofile_node *node)
{
	json_enter_object(profile->json);
	for (const char *key; (key = json_next_key(profile->json));)
		if (!read_place(profile, key, node, 0))
			json_skip(profile->json);
}

// Returns the node's id. The JSON reader bounds the recursion.
static int64_t read_node(struct cpuprofile *profile)
{
	struct json_reader *json = profile->json;
	// Old nodes may have no id, and theirs must not meet a real one.
	struct cpuprofile_node node = {.id = INT64_MIN + profile->read_node_count++, .url = ""};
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
	if (node.name && (!json->failed || children.count))
		vec_push(&profile->nodes, node);
	if (parent)
		vec_push(&profile->calls, (struct cpuprofile_call){parent, node.id});
	vec_each (child, &children)
		vec_push(&profile->calls, (struct cpuprofile_call){node.id, *child});
	vec_deinit(&children);
	return node.id;
}

void cpuprofile_read_times(struct cpuprofile *profile, bool are_deltas)
{
	profile->has_deltas = are_deltas;
	profile->times_ns.count = 0;
	for (json_enter_array(profile->json); json_next_item(profile->json);)
		vec_push(&profile->times_ns, json_read_fixed(profile->json, MICROSECONDS_AS_NS));
	if (profile->json->failed)
		profile->times_ns.count = 0;
}

void cpuprofile_read(struct cpuprofile *profile)
{
	struct json_reader *json = profile->json;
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
				vec_push(&profile->ticks, (struct cpuprofile_tick){json_read_integer(json)});
			profile->has_all_ticks = !json->failed;
		} else if (text_equal(key, "timeDeltas") || text_equal(key, "timestamps")) {
			cpuprofile_read_times(profile, text_equal(key, "timeDeltas"));
		} else if (text_equal(key, "startTime")) {
			profile->start_ns = json_read_fixed(json, MICROSECONDS_AS_NS);
		} else if ((text_equal(key, "profile") || text_equal(key, "result")) &&
		           json_peek(json) == JSON_OBJECT) {
			cpuprofile_read(profile); // the debugging protocol's whole reply
		} else {
			json_skip(json);
		}
	}
}

void cpuprofile_append(struct cpuprofile *profile, const struct cpuprofile *chunk)
{
	vec_each (node, &chunk->nodes)
		vec_push(&profile->nodes, *node);
	vec_each (call, &chunk->calls)
		vec_push(&profile->calls, *call);
	for (size_t i = 0; i < chunk->ticks.count; i++) {
		vec_push(&profile->ticks, chunk->ticks.items[i]);
		vec_push(&profile->times_ns, i < chunk->times_ns.count ? chunk->times_ns.items[i] : 0);
	}
	profile->has_deltas = profile->has_all_ticks = true;
}
