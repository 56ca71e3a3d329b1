// The optional parts of a perf.data's header.
#include "lines/scan.h"
#include "recording.h"

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOST_NAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU = 8,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_FACTS = 129,
	FEATURE_SIMPLEPERF_FILES2 = 132,
	FEATURE_SIMPLEPERF_FIRST_MAPS = 134,
};

enum {
	BUILD_ID_SIZE = 20,
	MISC_HAS_BUILD_ID_SIZE = 1 << 15,
};

// A length, and that many bytes that hold a text and its padding.
static const char *read_string(struct cursor *body)
{
	const char *text = span_text(cursor_span(body, cursor_u32(body)), 0);
	return text ? text : "";
}

void features_read_build_id(struct recording *recording, const struct perfrec *record)
{
	struct cursor body = record->body;
	cursor_u32(&body); // the machine's pid
	struct span id = cursor_span(&body, BUILD_ID_SIZE);
	uint8_t size = cursor_u8(&body);
	cursor_skip(&body, 3);
	const char *path = cursor_text(&body);
	unsigned mode = record->misc & PERFREC_MODE_MASK;
	if (body.failed || mode == PERFREC_MODE_GUEST_KERNEL || mode == PERFREC_MODE_GUEST_USER)
		return;
	if (record->misc & MISC_HAS_BUILD_ID_SIZE)
		id.size = MIN(size, id.size);
	SCOPED(buffer) hex = {0};
	text_add_hex(&hex, id, false);
	if (strspn(buffer_text(&hex), "0") == hex.size)
		return;
	// perf names the kernel after the vmlinux that it found.
	if (mode == PERFREC_MODE_KERNEL && text_starts_with(text_file_name(path), "vmlinux"))
		path = "[kernel.kallsyms]";
	if (text_table_add(&recording->paths, path) == recording->build_ids.count)
		vec_push(&recording->build_ids, arena_text(&recording->arena, hex.data));
}

// "field:pid_t next_pid;	offset:56;	size:4;"
static struct raw_field find_field(const char *format, const char *name)
{
	struct raw_field field = {0};
	const char *at = strstr(format, name);
	if (at && (at = strstr(at, "offset:")) && scan_literal(&at, "offset:") &&
	    text_read_number(&at, 10, &field.offset) && (at = strstr(at, "size:")) && scan_literal(&at, "size:"))
		text_read_number(&at, 10, &field.size);
	return field;
}

// Among binary fields, it holds the text of each recorded tracepoint's format.
void features_read_tracing_data(struct recording *recording, struct span data)
{
	static const char start[] = "name: sched_switch\nID: ";
	for (size_t i = 0; data.data && i + sizeof start <= data.size; i++) {
		if (memcmp(data.data + i, start, sizeof start - 1) != 0)
			continue;
		AUTO_FREE char *format = text_copy_n((const char *)data.data + i, data.size - i);
		text_read_number(&(const char *){format + sizeof start - 1}, 10, &recording->sched_switch_config);
		recording->previous_state = find_field(format, " prev_state;");
		recording->next_tid = find_field(format, " next_pid;");
		return;
	}
}

static void read_event_names(struct recording *recording, struct cursor body)
{
	uint32_t count = cursor_u32(&body), attr_size = cursor_u32(&body);
	for (size_t i = 0; i < count && i < recording->events.count; i++) {
		cursor_skip(&body, attr_size);
		uint64_t id_count = cursor_u32(&body);
		const char *name = read_string(&body);
		cursor_skip(&body, id_count * sizeof(uint64_t));
		if (!body.failed)
			recording->events.items[i].name = name;
	}
}

// Keys and values in turn. "event_type_info" has a line "NAME,TYPE,CONFIG" for each event.
static void read_simpleperf_facts(struct recording *recording, struct cursor body)
{
	while (cursor_left(&body)) {
		const char *key = cursor_text(&body), *line = cursor_text(&body);
		for (size_t i = 0; text_equal(key, "event_type_info") && *line && i < recording->events.count; i++) {
			recording->events.items[i].name = arena_text_n(&recording->arena, line, strcspn(line, ",\n"));
			line += strcspn(line, "\n");
			line += *line == '\n';
		}
	}
}

static uint32_t arch_named(const char *name)
{
	if (text_equal(name, "x86_64"))
		return PC_ARCH_X86_64;
	if (text_equal(name, "aarch64") || text_equal(name, "arm64"))
		return PC_ARCH_ARM64;
	return text_matches(name, "i?86") || text_equal(name, "x86") ? PC_ARCH_X86
	       : text_starts_with(name, "arm")                       ? PC_ARCH_ARM
	                                                             : 0;
}

static void read_metadata(uint64_t feature, struct cursor body, pc_sink *sink)
{
	SCOPED(buffer) value = {0};
	const char *key = NULL;
	if (feature == FEATURE_OS_RELEASE) {
		key = PC_META_OS;
		buffer_format(&value, "Linux %s", read_string(&body));
	} else if (feature == FEATURE_CPU) {
		key = PC_META_CPU;
		buffer_add_text(&value, read_string(&body));
	} else if (feature == FEATURE_CPU_COUNT) {
		key = PC_META_CPU_COUNT;
		cursor_u32(&body); // those that could come online
		buffer_format(&value, "%" PRIu32, cursor_u32(&body));
	} else if (feature == FEATURE_COMMAND) {
		key = PC_META_COMMAND;
		for (uint32_t count = cursor_u32(&body); count && !body.failed; count--)
			buffer_format(&value, "%s%s", value.size ? " " : "", read_string(&body));
	}
	if (key && !body.failed)
		emit_metadata(sink, key, buffer_text(&value));
}

void features_read(struct recording *recording, uint64_t feature, struct cursor body, pc_sink *sink)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		features_read_tracing_data(recording, cursor_span(&body, cursor_left(&body)));
		break;
	case FEATURE_BUILD_ID:
		for (struct perfrec record; perfrec_next(&body, &record);)
			features_read_build_id(recording, &record);
		break;
	case FEATURE_HOST_NAME:
		recording->host_name = read_string(&body);
		break;
	case FEATURE_OS_RELEASE:
		read_metadata(feature, body, sink);
		recording->os_release = read_string(&body);
		break;
	case FEATURE_ARCH:
		recording->machine = arch_named(read_string(&body));
		break;
	case FEATURE_EVENT_NAMES:
		read_event_names(recording, body);
		break;
	case FEATURE_FOLDER:
		recording->is_folder_part = true;
		break;
	case FEATURE_CLOCK_DATA:
		cursor_u64(&body); // the version and the clock
		recording->unix_time_ns = cursor_u64(&body);
		recording->clock_ns = cursor_u64(&body);
		break;
	case FEATURE_SIMPLEPERF_FILES:
	case FEATURE_SIMPLEPERF_FILES2:
		simpleperf_files_read(&recording->simpleperf, body, feature == FEATURE_SIMPLEPERF_FILES2);
		break;
	case FEATURE_SIMPLEPERF_FACTS:
		read_simpleperf_facts(recording, body);
		break;
	case FEATURE_SIMPLEPERF_FIRST_MAPS:
		recording->first_records = body;
		break;
	default:
		read_metadata(feature, body, sink);
	}
}
