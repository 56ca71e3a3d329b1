#include "recording.h"

#include "os/file.h"

enum {
	PIPE_HEADER_SIZE = 16,
	FULL_HEADER_SIZE = 104, // the oldest files have no features
	SECTION_SIZE = 16,
	FEATURE_WORDS = 4,
	UPDATE_NAME = 2,
	MAX_EVENTS = 65536,
	EVICTION_STEP = 16 << 20,
};

enum event_type {
	TYPE_HARDWARE,
	TYPE_SOFTWARE,
	TYPE_TRACEPOINT,
};

void recording_deinit(struct recording *recording)
{
	vec_deinit(&recording->events);
	map_deinit(&recording->event_of_id);
	text_table_deinit(&recording->paths);
	vec_deinit(&recording->build_ids);
	simpleperf_files_deinit(&recording->simpleperf);
	arena_deinit(&recording->arena);
}

bool recording_next_record(struct cursor *records, struct perfrec *record)
{
	struct cursor header = *records;
	record->type = cursor_u32(&header);
	if (record->type >= RECORD_FIRST_SIMPLEPERF) {
		uint64_t size = (uint64_t)cursor_u16(&header) << 16;
		size |= cursor_u16(&header);
		*records = header;
		record->misc = 0;
		record->body = cursor_sub(records, size - PERFREC_HEADER_SIZE);
	} else if (perfrec_next(records, record) && record->type == RECORD_TRACING_DATA) {
		// Old versions of simpleperf keep the payload inside.
		uint64_t size = cursor_u32(&record->body);
		if (size > cursor_left(&record->body))
			record->body = cursor_sub(records, ALIGN_UP(size, 8));
	} else if (!records->failed && record->type == RECORD_AUXTRACE) {
		record->body = cursor_sub(records, cursor_u64(&record->body));
	}
	return !records->failed;
}

// An offset and a size, which lead to a part of the file. Fails if that is not all there.
static struct cursor read_section(struct cursor *header, struct cursor file)
{
	cursor_seek(&file, cursor_u64(header));
	struct cursor section = cursor_sub(&file, cursor_u64(header));
	section.failed |= header->failed;
	return section;
}

static void add_event(struct recording *recording, const struct perfrec_attr *attr, struct cursor ids)
{
	if (recording->events.count == MAX_EVENTS)
		return;
	while (cursor_left(&ids) >= sizeof(uint64_t))
		map_insert(&recording->event_of_id, cursor_u64(&ids))->number = recording->events.count;
	vec_push(&recording->events, (struct event){*attr});
}

void recording_add_ids(struct recording *recording, struct cursor body)
{
	for (cursor_u64(&body); cursor_left(&body) >= 2 * sizeof(uint64_t);) {
		uint64_t index = cursor_u64(&body), id = cursor_u64(&body);
		if (index < recording->events.count)
			map_insert(&recording->event_of_id, id)->number = index;
	}
}

static void read_attrs(struct recording *recording, struct cursor attrs, uint64_t entry_size,
                       struct cursor file)
{
	// Sections that overlap could list every id again for each event.
	size_t room = file.size;
	while (entry_size > SECTION_SIZE && cursor_left(&attrs) >= entry_size) {
		struct cursor entry = cursor_sub(&attrs, entry_size - SECTION_SIZE), ids = read_section(&attrs, file);
		struct perfrec_attr attr;
		if (!perfrec_read_attr(&entry, &attr) || ids.size > room)
			return;
		room -= ids.size;
		add_event(recording, &attr, ids);
	}
}

static void read_file(struct recording *recording, struct cursor file, uint64_t header_size, pc_sink *sink)
{
	struct cursor header = file;
	cursor_seek(&header, PIPE_HEADER_SIZE);
	uint64_t attr_size = cursor_u64(&header);
	read_attrs(recording, read_section(&header, file), attr_size, file);

	uint64_t data_offset = cursor_u64(&header), data_size = cursor_u64(&header);
	struct cursor table = file;
	cursor_seek(&table, data_offset);
	// perf writes the size last of all.
	recording->is_cut = !data_size || data_size > cursor_left(&table);
	recording->records = cursor_sub(&table, recording->is_cut ? cursor_left(&table) : data_size);
	if (recording->is_cut || header_size < FULL_HEADER_SIZE)
		return;

	cursor_skip(&header, SECTION_SIZE);
	for (uint64_t word = 0; word < FEATURE_WORDS; word++) {
		uint64_t bits = cursor_u64(&header);
		for (uint64_t bit = 0; bit < 64; bit++) {
			if (!(bits >> bit & 1))
				continue;
			struct cursor body = read_section(&table, file);
			recording->is_cut |= body.failed;
			features_read(recording, word * 64 + bit, body, sink);
		}
	}
}

static void read_event_update(struct recording *recording, struct cursor body)
{
	uint64_t type = cursor_u64(&body);
	const struct map_slot *slot = map_find(&recording->event_of_id, cursor_u64(&body));
	const char *name = cursor_text(&body);
	if (type == UPDATE_NAME && slot && *name)
		recording->events.items[slot->number].name = name;
}

// A build id may come after the mapping that needs it, so this is a pass of its own.
static void read_pipe(struct recording *recording, struct cursor file, pc_sink *sink)
{
	cursor_seek(&file, PIPE_HEADER_SIZE);
	recording->records = cursor_sub(&file, cursor_left(&file));
	struct cursor records = recording->records;
	size_t evicted = 0;
	for (struct perfrec record; cursor_left(&records) && recording_next_record(&records, &record);) {
		struct perfrec_attr attr;
		if (record.type == RECORD_ATTR && perfrec_read_attr(&record.body, &attr)) {
			add_event(recording, &attr, record.body);
		} else if (record.type == RECORD_FEATURE) {
			uint64_t feature = cursor_u64(&record.body);
			features_read(recording, feature, record.body, sink);
		} else if (record.type == RECORD_BUILD_ID) {
			features_read_build_id(recording, &record);
		} else if (record.type == RECORD_TRACING_DATA) {
			features_read_tracing_data(recording, cursor_span(&record.body, record.body.size));
		} else if (record.type == RECORD_EVENT_UPDATE) {
			read_event_update(recording, record.body);
		}
		if (records.offset - evicted > EVICTION_STEP) {
			mapped_file_evict((struct span){records.data + evicted, records.offset - evicted});
			evicted = records.offset;
		}
	}
}

// For a file that has lost, or never had, its events' names.
static const char *name_of_attr(struct recording *recording, const struct perfrec_attr *attr)
{
	static const char *const hardware[] = {
		"cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
		"branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
	static const char *const software[] = {
		"cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
		"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
	// The upper half of a hardware event's config picks the type of core.
	if (attr->type == TYPE_HARDWARE && (uint32_t)attr->config < COUNT_OF(hardware))
		return hardware[(uint32_t)attr->config];
	if (attr->type == TYPE_SOFTWARE && attr->config < COUNT_OF(software))
		return software[attr->config];
	if (attr->type == TYPE_TRACEPOINT && attr->config == recording->sched_switch_config)
		return "sched:sched_switch";
	return arena_format(&recording->arena, "event-%" PRIu32 "-0x%" PRIx64, attr->type, attr->config);
}

static void fill_gaps(struct recording *recording)
{
	vec_each (event, &recording->events) {
		if (!event->name || !*event->name)
			event->name = name_of_attr(recording, &event->attr);
		// Each CPU type has its own set of registers.
		uint64_t mask = event->attr.user_register_mask;
		if (!recording->machine && mask)
			recording->machine = (mask & 0xffffffff) == 0xff0fff       ? PC_ARCH_X86_64
			                     : (mask & 0x1ffffffff) == 0x1ffffffff ? PC_ARCH_ARM64
			                                                           : 0;
	}
}

static bool system_file_holds(const char *path, const char *text)
{
	SCOPED(buffer) line = {0};
	const char *rest =
		text && file_read_all(path, &line, &(pc_error){0}) ? text_after(buffer_text(&line), text) : NULL;
	return text_equal(rest, "\n");
}

// A pipe has no build ids, so only its host's name and release can show that it is of this kernel.
static void find_boot_id(struct recording *recording)
{
	SCOPED(buffer) id = {0};
	if (system_file_holds("/proc/sys/kernel/hostname", recording->host_name) &&
	    system_file_holds("/proc/sys/kernel/osrelease", recording->os_release) &&
	    file_read_all("/proc/sys/kernel/random/boot_id", &id, &(pc_error){0}))
		recording->boot_id =
			arena_text_n(&recording->arena, buffer_text(&id), strcspn(buffer_text(&id), "\n"));
}

bool recording_init(struct recording *recording, struct span bytes, pc_sink *sink, pc_error *error)
{
	struct cursor file = cursor_of(bytes), header;
	file.big_endian = bytes.size && bytes.data[0] == '2';
	header = file;
	cursor_skip(&header, strlen("PERFILE2"));
	uint64_t header_size = cursor_u64(&header);
	if (header_size == PIPE_HEADER_SIZE)
		read_pipe(recording, file, sink);
	else
		read_file(recording, file, header_size, sink);
	if (recording->is_folder_part)
		return fail(error, "the samples of `perf record --threads` are in the files beside this one; import "
		                   "the output of `perf script -i FOLDER`");
	if (!recording->events.count)
		return fail(error, "its header is cut short or damaged, and describes no event; record again");
	fill_gaps(recording);
	find_boot_id(recording);
	return true;
}

const struct event *recording_event_with_id(const struct recording *recording, uint64_t id)
{
	const struct map_slot *slot = map_find(&recording->event_of_id, id);
	return slot ? &recording->events.items[slot->number] : NULL;
}

const struct event *recording_event_of(const struct recording *recording, const struct perfrec *record)
{
	const struct event *first = recording->events.items;
	if (recording->events.count == 1)
		return first;
	// The other fields may differ between events, but an identifier is a record's first or last word.
	struct perfrec_attr layout = first->attr;
	if (layout.sample_type & PERFREC_IDENTIFIER)
		layout.sample_type = PERFREC_IDENTIFIER;
	struct perfrec_origin origin;
	if (!perfrec_read_origin(record, &layout, &origin))
		return NULL;
	const struct event *event = origin.id ? recording_event_with_id(recording, origin.id) : first;
	return event || record->type == PERFREC_SAMPLE ? event : first;
}

const char *recording_build_id(const struct recording *recording, const char *path)
{
	uint32_t row = texts_find(&recording->paths, path);
	return row == NO_ROW ? NULL : recording->build_ids.items[row];
}
