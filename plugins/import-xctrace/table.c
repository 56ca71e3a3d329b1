#include "table.h"

#include "lines/scan.h"

enum {
	MAX_TEXT_SIZE = 16 << 20,
	// A short reference can copy a whole stack, so the file's size does not bound these.
	MAX_STORED_FRAMES = 1 << 26,
};

enum kind {
	KIND_OTHER,
	KIND_ROW,
	KIND_TIME,
	KIND_THREAD,
	KIND_TID,
	KIND_PROCESS,
	KIND_PID,
	KIND_CORE,
	KIND_STATE,
	KIND_WEIGHT,
	KIND_CYCLES,
	KIND_EVENTS,
	KIND_BACKTRACE,
	KIND_ADDRESSES, // before Xcode 14.3, in place of frames
	KIND_FRAME,
	KIND_BINARY,
	KIND_SOURCE,
	KIND_PATH,
	KIND_COUNT,
};

static const struct {
	const char *name;
	enum kind kind;
} KINDS[] = {
	{"row", KIND_ROW},
	{"sample-time", KIND_TIME},
	{"thread", KIND_THREAD},
	{"process", KIND_PROCESS},
	{"core", KIND_CORE},
	{"thread-state", KIND_STATE},
	{"weight", KIND_WEIGHT},
	{"backtrace", KIND_BACKTRACE},
	{"tagged-backtrace", KIND_BACKTRACE},
	{"frame", KIND_FRAME},
	{"binary", KIND_BINARY},
	{"source", KIND_SOURCE},
	{"path", KIND_PATH},
	{"tid", KIND_TID},
	{"pid", KIND_PID},
	{"cycle-weight", KIND_CYCLES},
	{"pmc-event", KIND_EVENTS},
	{"text-addresses", KIND_ADDRESSES},
};

struct binary {
	const char *path, *uuid, *arch;
	uint64_t load_address;
};

// What an element stands for.
struct value {
	uint32_t kind;  // KIND_OTHER when there is nothing
	uint32_t count; // of frames, which start at `number` in the table's; or a source's line
	uint64_t number;
	union {
		uint64_t pid;
		const char *text;
		const struct binary *binary;
	};
};

struct element {
	struct value value;
	bool has_id, is_reference;
	uint64_t id, address;
	const char *name;
	struct value children[KIND_COUNT]; // the latest of each kind
};

void table_deinit(struct table *table)
{
	namer_deinit(&table->namer);
	vec_deinit(&table->open);
	vec_deinit(&table->values);
	map_deinit(&table->value_of_id);
	frame_list_deinit(&table->frames);
	frame_list_deinit(&table->stack);
	text_table_deinit(&table->texts);
	buffer_deinit(&table->text);
}

static const char *attribute(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (text_equal(*attributes, name))
			return attributes[1];
	return NULL;
}

static const char *kept_attribute(struct table *table, const char **attributes, const char *name)
{
	return text_table_intern(&table->texts, attribute(attributes, name));
}

static uint64_t number_attribute(const char **attributes, const char *name, unsigned base)
{
	const char *text = attribute(attributes, name);
	uint64_t number = 0;
	return text && text_to_number(text, base, &number) ? number : 0;
}

static uint64_t key_of(const char *id)
{
	uint64_t number;
	return text_to_number(id, 10, &number) ? number : hash_text(0, id);
}

static void read_attributes(struct table *table, struct element *element, const char **attributes)
{
	switch (element->value.kind) {
	case KIND_THREAD:
	case KIND_PROCESS:
		element->name = kept_attribute(table, attributes, "fmt");
		break;
	case KIND_FRAME:
		element->name = kept_attribute(table, attributes, "name");
		element->address = number_attribute(attributes, "addr", 16);
		break;
	case KIND_SOURCE:
		element->value.count = (uint32_t)number_attribute(attributes, "line", 10);
		break;
	case KIND_BINARY: {
		struct binary binary = {
			kept_attribute(table, attributes, attribute(attributes, "path") ? "path" : "name"),
			kept_attribute(table, attributes, "UUID"), kept_attribute(table, attributes, "arch"),
			number_attribute(attributes, "load-addr", 16)};
		element->value.binary = arena_copy(&table->texts.arena, &binary, sizeof binary);
		break;
	}
	default:
		break;
	}
}

bool table_open_element(struct table *table, const char *name, const char **attributes, pc_error *error)
{
	if (table->open.count == TABLE_MAX_DEPTH)
		return fail(error, "elements nest deeper than the limit of %d; the file is probably damaged",
		            TABLE_MAX_DEPTH);
	vec_resize(&table->open, table->open.count + 1);
	struct element *element = vec_last(&table->open);
	for (size_t i = 0; i < COUNT_OF(KINDS) && !element->value.kind; i++)
		if (text_equal(name, KINDS[i].name))
			element->value.kind = KINDS[i].kind;
	buffer_cut(&table->text, 0);
	if (!element->value.kind)
		return true;

	const char *id = attribute(attributes, "id"), *reference = attribute(attributes, "ref");
	if (reference) {
		const struct map_slot *slot = map_find(&table->value_of_id, key_of(reference));
		bool is_known = slot && table->values.items[slot->number].kind == element->value.kind;
		table->dangling_count += !is_known;
		element->value = is_known ? table->values.items[slot->number] : (struct value){0};
		element->is_reference = true;
		return true;
	}
	element->has_id = id;
	element->id = id ? key_of(id) : 0;
	read_attributes(table, element, attributes);
	return true;
}

bool table_add_text(struct table *table, const char *text, size_t length, pc_error *error)
{
	buffer_add(&table->text, text, length);
	return table->text.size <= MAX_TEXT_SIZE ||
	       fail(error, "a text is longer than the limit of %d MB; the file is probably damaged",
	            MAX_TEXT_SIZE >> 20);
}

static void make_frame(struct table *table, struct element *element)
{
	const struct binary *binary = element->children[KIND_BINARY].binary;
	struct printed_frame printed = {element->name, element->children[KIND_SOURCE].text,
	                                element->children[KIND_SOURCE].count, .address = element->address};
	if (printed.name && text_starts_with(printed.name, "0x") &&
	    text_to_number(printed.name, 16, &printed.address))
		printed.name = NULL;
	printed.has_address = printed.address;
	if (printed.address >> 63)
		printed.category = PC_CATEGORY_KERNEL;
	if (binary && binary->path && (printed.name || printed.address > binary->load_address)) {
		printed.module = binary->path;
		printed.uuid = binary->uuid;
		printed.arch = binary->arch;
		// Instruments adds one to a leaf's address, so that all read as return addresses.
		printed.has_address = printed.address > binary->load_address;
		printed.address -= binary->load_address + 1;
	}
	element->value.number = table->frames.count;
	element->value.count = 1;
	vec_push(&table->frames, namer_frame(&table->namer, &printed));
}

static void make_address_frames(struct table *table, struct value *value)
{
	value->number = table->frames.count;
	const char *text = buffer_text(&table->text);
	for (uint64_t address; text += strspn(text, " \t\r\n"), text_read_number(&text, 10, &address);)
		if (address)
			vec_push(&table->frames, (pc_frame){PC_FRAME_INSTRUCTION, {address}});
	value->count = (uint32_t)(table->frames.count - value->number);
}

// "Main Thread  0x8480c1 (app, pid: 4242)" and "app (4242)" end in ids that are known already.
static void name_owner(struct table *table, const struct element *element)
{
	const struct value *value = &element->value;
	if (!element->name)
		return;
	AUTO_FREE char *name = text_copy(element->name);
	const char *end = value->kind == KIND_PROCESS ? scan_last(name, " (") : strstr(name, " 0x");
	if (!end)
		end = strstr(name, " (0x");
	if (end)
		name[scan_trimmed_length(name, (size_t)(end - name))] = 0;
	if (value->kind == KIND_PROCESS)
		emit_process_name(table->namer.sink, value->pid, name);
	else
		emit_thread_name(table->namer.sink, value->pid, value->number, name);
}

static void add_to_stack(struct table *table, const struct value *value)
{
	for (uint32_t i = 0; i < value->count; i++)
		vec_push(&table->stack, table->frames.items[value->number + i]);
}

// Moves the frames that a backtrace gathered out of the way of the next.
static void make_backtrace(struct table *table, struct value *value)
{
	value->number = table->frames.count;
	value->count = (uint32_t)table->stack.count;
	vec_each (frame, &table->stack)
		vec_push(&table->frames, *frame);
	table->stack.count = 0;
}

static void emit_row(struct table *table, const struct value *cells)
{
	pc_sink *sink = table->namer.sink;
	if (!cells[KIND_BACKTRACE].kind && !cells[KIND_WEIGHT].kind && !cells[KIND_CYCLES].kind) {
		table->stackless_count++;
		return;
	}
	if (!table->sample_count++ && !cells[KIND_TIME].kind)
		emit_no_timeline(sink, 0);
	const struct value *counted = &cells[cells[KIND_CYCLES].kind ? KIND_CYCLES : KIND_EVENTS];
	pc_value value = {counted->kind == KIND_CYCLES ? "cycles" : "events", "count",
	                  weight_times(1, counted->number)};
	pc_sample_event sample = {
		.header.time_ns = cells[KIND_TIME].number,
		.flags = cells[KIND_CORE].kind ? PC_SAMPLE_HAS_CPU : 0,
		.cpu = (uint32_t)cells[KIND_CORE].number,
		.pid = cells[KIND_THREAD].pid ? cells[KIND_THREAD].pid : cells[KIND_PROCESS].pid,
		.tid = cells[KIND_THREAD].number,
		.count = 1,
		.values = &value,
		.value_count = counted->kind ? 1 : 0,
	};
	bool is_waiting = cells[KIND_STATE].number;
	*(is_waiting ? &sample.off_cpu_ns : &sample.cpu_ns) = weight_times(1, cells[KIND_WEIGHT].number);
	if (table->sample_count == 1) {
		pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .interval_ns = cells[KIND_WEIGHT].number,
		                    .default_value = counted->kind ? value.name : NULL};
		sink->emit(sink, &run.header);
	}
	table->stack.count = 0;
	add_to_stack(table, &cells[KIND_BACKTRACE]);
	emit_sample(sink, &sample, &table->stack);
	table->stack.count = 0;
}

static void finish_value(struct table *table, struct element *element)
{
	struct value *value = &element->value;
	const char *text = buffer_text(&table->text);
	switch (value->kind) {
	case KIND_ROW:
		emit_row(table, element->children);
		break;
	case KIND_THREAD:
		value->number = element->children[KIND_TID].number;
		value->pid = element->children[KIND_PROCESS].pid;
		name_owner(table, element);
		break;
	case KIND_PROCESS:
		value->pid = element->children[KIND_PID].number;
		name_owner(table, element);
		break;
	case KIND_STATE:
		value->number = !strstr(text, "Running");
		break;
	case KIND_BACKTRACE:
		make_backtrace(table, value);
		break;
	case KIND_ADDRESSES:
		make_address_frames(table, value);
		break;
	case KIND_FRAME:
		make_frame(table, element);
		break;
	case KIND_SOURCE:
		value->text = element->children[KIND_PATH].text;
		break;
	case KIND_PATH:
		value->text = text_table_intern(&table->texts, text);
		break;
	default:
		text += strspn(text, " \t\r\n");
		text_read_number(&text, 10, &value->number);
	}
}

bool table_close_element(struct table *table, pc_error *error)
{
	struct element *element = vec_last(&table->open), *parent = --table->open.count ? element - 1 : NULL;
	const struct value *value = &element->value;
	if (!value->kind)
		return true;
	if (!element->is_reference)
		finish_value(table, element);
	if (element->has_id) {
		map_insert(&table->value_of_id, element->id)->number = table->values.count;
		vec_push(&table->values, *value);
	}
	if (!parent)
		return true;
	parent->children[value->kind] = *value;
	bool has_frames =
		value->kind == KIND_FRAME || value->kind == KIND_ADDRESSES || value->kind == KIND_BACKTRACE;
	if (has_frames && parent->value.kind == KIND_BACKTRACE)
		add_to_stack(table, value);
	if (table->frames.count > MAX_STORED_FRAMES)
		return fail(error, "its distinct backtraces pass the limit of %d frames in all; export a shorter run",
		            MAX_STORED_FRAMES);
	return frame_count_check(table->stack.count, error);
}
