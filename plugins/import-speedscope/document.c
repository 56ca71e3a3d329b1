#include "document.h"

static const struct unit UNITS[] = {
	{"none"},
	{"nanoseconds", "time", "nanoseconds", 0},
	{"microseconds", "time", "nanoseconds", 3},
	{"milliseconds", "time", "nanoseconds", 6},
	{"seconds", "time", "nanoseconds", 9},
	{"bytes", "space", "bytes", 0},
};

// A profile's fields come in any order, so it is summed once it has ended.
struct pending {
	struct profile profile;
	VEC(uint32_t) nodes;              // each sample's stack, or the one that is open after each event
	VEC(struct json_decimal) numbers; // each sample's weight, or each event's time
	bool is_evented;
	struct map total_of_node;
};

static void pending_deinit(struct pending *pending)
{
	vec_deinit(&pending->nodes);
	vec_deinit(&pending->numbers);
	map_deinit(&pending->total_of_node);
}

void document_deinit(struct document *document)
{
	json_reader_deinit(&document->json);
	text_table_deinit(&document->texts);
	vec_deinit(&document->frames);
	vec_deinit(&document->nodes);
	vec_deinit(&document->profiles);
	vec_deinit(&document->totals);
	map_deinit(&document->node_of_call);
}

static const char *read_text(struct document *document)
{
	return json_take_null(&document->json)
	           ? NULL
	           : text_table_intern(&document->texts, json_read_text(&document->json));
}

// Anything that cannot be an index or a line gives NO_ROW.
static uint32_t read_index(struct json_reader *json)
{
	int64_t number = json_take_null(json) ? -1 : json_read_integer(json);
	return (uint32_t)MIN((uint64_t)number, NO_ROW);
}

static void read_frame(struct document *document)
{
	struct json_reader *json = &document->json;
	struct frame frame = {0};
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (text_equal(key, "name"))
			frame.name = read_text(document);
		else if (text_equal(key, "file"))
			frame.file = read_text(document);
		else if (text_equal(key, "line"))
			frame.line = read_index(json);
		else
			json_skip(json);
	}
	frame.line = frame.line == NO_ROW ? 0 : frame.line;
	if (!json->failed)
		vec_push(&document->frames, frame);
}

static void read_shared(struct document *document)
{
	struct json_reader *json = &document->json;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));)
		if (text_equal(key, "frames"))
			for (json_enter_array(json); json_next_item(json);)
				read_frame(document);
		else
			json_skip(json);
}

static uint32_t callee_node(struct document *document, uint32_t parent, uint32_t frame)
{
	struct map_slot *slot = map_insert(&document->node_of_call, (uint64_t)parent << 32 | frame);
	if (!slot->number) {
		vec_push(&document->nodes, (struct node){parent, frame});
		slot->number = document->nodes.count;
	}
	return (uint32_t)slot->number - 1;
}

static void read_sample(struct document *document, struct pending *pending)
{
	struct json_reader *json = &document->json;
	uint32_t node = NO_ROW;
	size_t depth = 0;
	pc_error error;
	for (json_enter_array(json); json_next_item(json);) {
		node = callee_node(document, node, read_index(json));
		if (!frame_count_check(++depth, &error))
			json_fail(json, "%s", error.message);
	}
	if (!json->failed)
		vec_push(&pending->nodes, node);
}

static void read_event(struct document *document, struct pending *pending)
{
	struct json_reader *json = &document->json;
	uint32_t open = pending->nodes.count ? *vec_last(&pending->nodes) : NO_ROW, frame = NO_ROW;
	struct json_decimal time = {0};
	bool opens = false;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (text_equal(key, "type"))
			opens = text_equal(json_read_text(json), "O");
		else if (text_equal(key, "at"))
			time = json_read_decimal(json);
		else if (text_equal(key, "frame"))
			frame = read_index(json);
		else
			json_skip(json);
	}
	if (!opens && (open == NO_ROW || document->nodes.items[open].frame != frame))
		json_fail(json, "an event closes a frame that is not the innermost open one");
	if (json->failed)
		return;
	vec_push(&pending->nodes,
	         opens ? callee_node(document, open, frame) : document->nodes.items[open].parent);
	vec_push(&pending->numbers, time);
	pending->is_evented = true;
}

static const struct unit *read_unit(struct json_reader *json)
{
	const char *spelling = json_read_text(json);
	for (size_t i = 0; i < COUNT_OF(UNITS); i++)
		if (text_equal(spelling, UNITS[i].spelling))
			return &UNITS[i];
	json_fail(json, "a profile has a unit that speedscope does not define");
	return NULL;
}

static int64_t amount_at(struct document *document, const struct pending *pending, size_t index)
{
	struct json_decimal number = pending->numbers.items[index];
	const struct unit *unit = pending->profile.unit;
	int64_t amount = json_decimal_fixed(number, unit->decimals), thousandths = json_decimal_fixed(number, 3);
	document->has_rounded |= !unit->value_name && thousandths < INT64_MAX && thousandths % 1000;
	if (amount == INT64_MAX)
		json_fail(&document->json, "a weight or a time is too large to be kept");
	return amount;
}

static void add_total(struct document *document, struct pending *pending, uint32_t node, int64_t amount)
{
	if (amount < 0)
		json_fail(&document->json, "a profile has a negative weight, or events that go back in time");
	struct map_slot *slot = map_insert(&pending->total_of_node, node);
	if (!slot->number) {
		vec_push(&document->totals, (struct total){(uint32_t)document->profiles.count, node});
		slot->number = document->totals.count;
	}
	struct total *total = &document->totals.items[slot->number - 1];
	total->count += !pending->is_evented;
	total->amount = add_saturating(total->amount, amount);
}

static void sum_profile(struct document *document, struct pending *pending)
{
	if (pending->nodes.count != pending->numbers.count)
		json_fail(&document->json, "a profile has not as many weights as samples");
	size_t count = MIN(pending->nodes.count, pending->numbers.count);
	for (size_t i = 0; i < count; i++) {
		uint32_t node = pending->nodes.items[i];
		int64_t amount = amount_at(document, pending, i);
		if (!pending->is_evented)
			add_total(document, pending, node, amount);
		else if (node != NO_ROW && i + 1 < count)
			add_total(document, pending, node, add_saturating(amount_at(document, pending, i + 1), -amount));
		else
			document->has_open_frames |= node != NO_ROW;
	}
	vec_push(&document->profiles, pending->profile);
}

static void read_profile(struct document *document)
{
	struct json_reader *json = &document->json;
	SCOPED(pending) pending = {0};
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (text_equal(key, "name"))
			pending.profile.name = read_text(document);
		else if (text_equal(key, "unit"))
			pending.profile.unit = read_unit(json);
		else if (text_equal(key, "samples"))
			for (json_enter_array(json); json_next_item(json);)
				read_sample(document, &pending);
		else if (text_equal(key, "weights"))
			for (json_enter_array(json); json_next_item(json);)
				vec_push(&pending.numbers, json_read_decimal(json));
		else if (text_equal(key, "events"))
			for (json_enter_array(json); json_next_item(json);)
				read_event(document, &pending);
		else
			json_skip(json);
	}
	// The end of the file may have taken digits from the last weight.
	pending.numbers.count -= json->failed && !pending.is_evented && pending.numbers.count;
	if (pending.profile.unit)
		sum_profile(document, &pending);
	else
		json_fail(json, "a profile has no unit");
}

void document_read(struct document *document)
{
	struct json_reader *json = &document->json;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		if (text_equal(key, "shared"))
			read_shared(document);
		else if (text_equal(key, "profiles"))
			for (json_enter_array(json); json_next_item(json);)
				read_profile(document);
		else if (text_equal(key, "name"))
			document->name = read_text(document);
		else if (text_equal(key, "exporter"))
			document->exporter = read_text(document);
		else
			json_skip(json);
	}
}
