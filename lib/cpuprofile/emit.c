#include "cpuprofile/cpuprofile.h"
#include "importing/call_tree.h"

struct emitter {
	const struct cpuprofile *profile;
	pc_sink *sink;
	uint64_t pid, tid;
	struct map node_of_id, caller_of_id, row_of_id;
	struct call_tree tree;
	VEC(const struct cpuprofile_node *) path;
	uint64_t unknown_count;
};

static void emitter_deinit(struct emitter *emitter)
{
	map_deinit(&emitter->node_of_id);
	map_deinit(&emitter->caller_of_id);
	map_deinit(&emitter->row_of_id);
	call_tree_deinit(&emitter->tree);
	vec_deinit(&emitter->path);
}

static const pc_location *locate_node(const struct cpuprofile_node *node, pc_sink *sink)
{
	if (text_equal(node->name, "(root)"))
		return NULL;
	uint32_t line = node->line > 0 && node->line <= UINT32_MAX ? (uint32_t)node->line : 0;
	// Its place is all that tells one anonymous function from another.
	AUTO_FREE char *anonymous = *node->url
	                                ? text_format("(anonymous) %s:%" PRIu32, text_file_name(node->url), line)
	                                : text_copy("(anonymous)");
	const char *file = text_starts_with(node->url, "file:///") ? node->url + strlen("file://") : node->url;
	pc_symbol symbol = {*node->name ? node->name : anonymous, .file = *file ? file : NULL,
	                    .function_line = line};
	bool is_label = text_matches(node->name, "(*)");
	pc_location location = {sizeof location, .symbols = &symbol, .symbol_count = 1,
	                        .category = is_label ? PC_CATEGORY_OTHER : PC_CATEGORY_JIT,
	                        .language = is_label ? NULL : PC_LANGUAGE_JAVASCRIPT};
	return sink->intern_location(sink, &location);
}

// Adds the node, and those of its callers that are new, to the tree.
static bool add_node(struct emitter *emitter, const struct cpuprofile_node *node, uint32_t *row,
                     pc_error *error)
{
	*row = CALL_TREE_ROOT;
	for (emitter->path.count = 0; node;) {
		const struct map_slot *known = map_find(&emitter->row_of_id, (uint64_t)node->id);
		if (known) {
			*row = (uint32_t)known->number;
			break;
		}
		vec_push(&emitter->path, node);
		if (!frame_count_check(emitter->path.count, error))
			return false;
		const struct map_slot *caller = map_find(&emitter->caller_of_id, (uint64_t)node->id);
		node = caller ? map_pointer(&emitter->node_of_id, caller->number) : NULL;
		if (caller && !node)
			*row = CALL_TREE_TRUNCATED;
	}
	while (emitter->path.count) {
		node = emitter->path.items[--emitter->path.count];
		const pc_location *location = locate_node(node, emitter->sink);
		if (location && !call_tree_add(&emitter->tree, row, location, error))
			return false;
		map_insert(&emitter->row_of_id, (uint64_t)node->id)->number = *row;
	}
	return true;
}

static bool emit_node(struct emitter *emitter, int64_t id, pc_sample_event sample, pc_error *error)
{
	const struct cpuprofile_node *node = map_pointer(&emitter->node_of_id, (uint64_t)id);
	uint32_t row;
	if (!node) {
		emitter->unknown_count += (uint64_t)sample.count;
		return true;
	}
	if (!add_node(emitter, node, &row, error))
		return false;
	sample.pid = emitter->pid;
	sample.tid = emitter->tid;
	call_tree_emit(&emitter->tree, row, sample);
	return true;
}

static int compare_ticks(const void *left, const void *right)
{
	const struct cpuprofile_tick *a = left, *b = right;
	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

// As in DevTools, a sample lasts until the next, and the last one as long as the average.
static bool emit_timeline(struct cpuprofile *profile, struct emitter *emitter, pc_error *error)
{
	int64_t time_ns = profile->start_ns;
	for (size_t i = 0; i < profile->ticks.count; i++) {
		time_ns = add_saturating(profile->has_deltas ? time_ns : 0, profile->times_ns.items[i]);
		profile->ticks.items[i].time_ns = MAX(time_ns, 1);
		profile->ticks.items[i].order = i;
	}
	// V8's deltas can be negative.
	vec_sort(&profile->ticks, compare_ticks);
	const struct cpuprofile_tick *last = vec_last(&profile->ticks);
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

static bool emit_samples(struct cpuprofile *profile, struct emitter *emitter, pc_error *error)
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

bool cpuprofile_emit(struct cpuprofile *profile, pc_sink *sink, uint64_t pid, uint64_t tid, pc_error *error)
{
	SCOPED(emitter) emitter = {profile, sink, pid, tid, .tree.sink = sink};
	vec_each (node, &profile->nodes)
		map_insert(&emitter.node_of_id, (uint64_t)node->id)->pointer = node;
	vec_each (call, &profile->calls)
		map_insert(&emitter.caller_of_id, (uint64_t)call->callee)->number = (uint64_t)call->caller;
	if (!emit_samples(profile, &emitter, error))
		return false;
	emit_lost(sink, emitter.unknown_count, "they name a node that the file does not have");
	return true;
}
