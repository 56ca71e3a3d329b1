#include "etl/file.h"

#include "base/buffer.h"
#include "etl/xpress.h"

enum {
	BUFFER_HEADER_SIZE = 72,
	BUFFER_IS_COMPRESSED = 0x40,
	LARGEST_BUFFER = 64 << 20,
	LARGEST_EXPANSION = 256, // real traces shrink to about a quarter
};

// An event's third byte. Each form has a variant for 32-bit pointers and one for 64.
enum event_form {
	FORM_SYSTEM_32 = 1,
	FORM_SYSTEM_64 = 2,
	FORM_COMPACT_32 = 3,
	FORM_COMPACT_64 = 4,
	FORM_CLASSIC_32 = 10,
	FORM_BRIEF_32 = 16,
	FORM_BRIEF_64 = 17,
	FORM_MANIFEST_32 = 18,
	FORM_MANIFEST_64 = 19,
	FORM_CLASSIC_64 = 20,
};

enum clock_kind {
	CLOCK_KIND_COUNTER = 1,
	CLOCK_KIND_SYSTEM_TIME,
	CLOCK_KIND_CYCLES,
};

// From 1601 to 1970, in units of 100 ns.
#define UNIX_EPOCH UINT64_C(116444736000000000)

static void read_kernel_event(struct cursor *event, enum event_form form, struct etl_record *record)
{
	bool is_brief = form == FORM_BRIEF_32 || form == FORM_BRIEF_64;
	record->version = cursor_u8(event);
	uint8_t extras = cursor_u8(event);
	cursor_seek(event, 6);
	record->opcode = cursor_u8(event);
	record->group = cursor_u8(event);
	cursor_skip(event, is_brief ? 0 : 8); // the thread and process that logged it
	record->ticks = cursor_u64(event);
	cursor_skip(event, form <= FORM_SYSTEM_64 ? 8 : 0);               // their CPU times
	cursor_skip(event, UINT64_C(8) * ((extras & 7) + (extras >> 7))); // hardware counters, and a PEBS index
	record->pointer_size = form == FORM_SYSTEM_32 || form == FORM_COMPACT_32 || form == FORM_BRIEF_32 ? 4 : 8;
	if (record->group == ETL_GROUP_PROCESS && record->opcode == ETL_IMAGE_LOAD)
		record->group = ETL_GROUP_IMAGE;
}

static void read_classic_event(struct cursor *event, enum event_form form, struct etl_record *record)
{
	cursor_seek(event, 4);
	record->opcode = cursor_u8(event);
	cursor_seek(event, 6);
	record->version = cursor_u8(event);
	cursor_seek(event, 16);
	record->ticks = cursor_u64(event);
	struct span guid = cursor_span(event, ETL_GUID_SIZE);
	cursor_skip(event, 8);
	record->group = event->failed ? ETL_GROUP_OTHER : etl_group_of_guid(guid.data);
	record->pointer_size = form == FORM_CLASSIC_32 ? 4 : 8;
}

// EVENT_HEADER
static void read_manifest_event(struct cursor *event, struct etl_record *record)
{
	cursor_seek(event, 4);
	bool has_extension = cursor_u16(event) & 1;
	cursor_seek(event, 12);
	record->pid = cursor_u32(event);
	record->ticks = cursor_u64(event);
	struct span guid = cursor_span(event, ETL_GUID_SIZE);
	uint16_t id = cursor_u16(event);
	cursor_seek(event, 80);
	enum etl_group group = event->failed || id > UINT8_MAX ? ETL_GROUP_OTHER : etl_group_of_guid(guid.data);
	if (group != ETL_GROUP_DOTNET && group != ETL_GROUP_DOTNET_RUNDOWN)
		return;
	record->group = group;
	record->opcode = (uint8_t)id;
	// Each extension has its whole size, its type, and whether another follows.
	while (has_extension) {
		size_t start = event->offset, size = cursor_u16(event);
		cursor_skip(event, 2);
		has_extension = cursor_u16(event) & 1;
		cursor_seek(event, start + MAX(size, 8));
	}
}

// Moves past one event, and fails if it is not whole.
static bool read_event(struct cursor *events, struct etl_record *record)
{
	struct cursor start = *events;
	uint16_t size = cursor_u16(&start);
	uint8_t form = cursor_u8(&start), marks = cursor_u8(&start);
	bool has_form = (marks & 0xc0) == 0xc0;
	bool is_kernel = has_form && ((form >= FORM_SYSTEM_32 && form <= FORM_COMPACT_64) ||
	                              form == FORM_BRIEF_32 || form == FORM_BRIEF_64);
	if (is_kernel)
		size = cursor_u16(&start);
	struct cursor event = cursor_sub(events, size);
	cursor_skip(events, MIN((size_t)(-size & 7), cursor_left(events)));
	record->group = ETL_GROUP_OTHER;
	if (is_kernel)
		read_kernel_event(&event, form, record);
	else if (has_form && (form == FORM_CLASSIC_32 || form == FORM_CLASSIC_64))
		read_classic_event(&event, form, record);
	else if (has_form && (form == FORM_MANIFEST_32 || form == FORM_MANIFEST_64))
		read_manifest_event(&event, record);
	record->payload = cursor_span(&event, cursor_left(&event));
	return size >= 8 && (marks & 0x80) && !event.failed;
}

bool etl_header_read(struct span file, struct etl_header *header, pc_error *error)
{
	struct cursor events = cursor_at(file, BUFFER_HEADER_SIZE);
	struct etl_record record = {0};
	if (!read_event(&events, &record) || record.group != ETL_GROUP_HEADER || record.opcode != 0)
		return fail(error, "it does not begin with the header of an ETL trace");
	// TRACE_LOGFILE_HEADER
	struct cursor fields = cursor_at(record.payload, 8);
	*header = (struct etl_header){.start_ticks = record.ticks};
	header->windows_build = cursor_u32(&fields);
	header->cpu_count = cursor_u32(&fields);
	cursor_seek(&fields, 44);
	uint32_t pointer_size = cursor_u32(&fields);
	header->events_lost = cursor_u32(&fields);
	uint64_t cpu_mhz = cursor_u32(&fields);
	cursor_seek(&fields, pointer_size == 4 ? 248 : 256);
	uint64_t counter_rate = cursor_u64(&fields), start = cursor_u64(&fields);
	uint32_t clock = cursor_u32(&fields);
	header->buffers_lost = cursor_u32(&fields);
	header->start_unix_ns = start > UNIX_EPOCH ? (start - UNIX_EPOCH) * 100 : 0;
	header->ticks_per_second = clock == CLOCK_KIND_COUNTER       ? counter_rate
	                           : clock == CLOCK_KIND_SYSTEM_TIME ? NS_PER_SECOND / 100
	                           : clock == CLOCK_KIND_CYCLES      ? cpu_mhz * 1000000
	                                                             : 0;
	if (fields.failed || (pointer_size != 4 && pointer_size != 8) || !header->ticks_per_second)
		return fail(error, "its ETL header is damaged; record the trace again");
	return true;
}

static bool is_padding(struct cursor events)
{
	return cursor_left(&events) < 8 || cursor_u32(&events) == UINT32_MAX;
}

static bool read_buffer(struct cursor buffer, struct buffer *expanded,
                        void (*visit)(void *context, const struct etl_record *record), void *context)
{
	// WMI_BUFFER_HEADER
	cursor_seek(&buffer, 4);
	uint32_t used = cursor_u32(&buffer);
	cursor_seek(&buffer, 40);
	struct etl_record record = {.cpu = cursor_u16(&buffer)};
	cursor_seek(&buffer, 52);
	uint16_t flags = cursor_u16(&buffer);
	cursor_seek(&buffer, BUFFER_HEADER_SIZE);
	if (used < BUFFER_HEADER_SIZE || used > LARGEST_BUFFER || used / LARGEST_EXPANSION > buffer.size)
		return false;
	size_t size = used - BUFFER_HEADER_SIZE;
	struct cursor events;
	if (flags & BUFFER_IS_COMPRESSED) {
		buffer_cut(expanded, 0);
		uint8_t *room = (uint8_t *)buffer_extend(expanded, size);
		if (!xpress_expand(cursor_span(&buffer, cursor_left(&buffer)), room, size))
			return false;
		events = cursor_of(buffer_span(expanded));
	} else {
		events = cursor_sub(&buffer, MIN(size, cursor_left(&buffer)));
	}
	while (!is_padding(events)) {
		if (!read_event(&events, &record))
			return false;
		visit(context, &record);
	}
	return events.size == size;
}

static bool is_all_zeros(struct span bytes)
{
	return !bytes.data || !bytes.size ||
	       (!bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0);
}

struct etl_damage etl_file_read(struct span file,
                                void (*visit)(void *context, const struct etl_record *record), void *context)
{
	struct etl_damage damage = {0};
	SCOPED(buffer) expanded = {0};
	struct cursor buffers = cursor_of(file);
	for (;;) {
		struct cursor start = buffers;
		uint32_t size = cursor_u32(&start);
		if (size < BUFFER_HEADER_SIZE || size > cursor_left(&buffers))
			break;
		damage.bad_buffers += !read_buffer(cursor_sub(&buffers, size), &expanded, visit, context);
	}
	// A file may be made at its full size before it is filled.
	struct span rest = cursor_span(&buffers, cursor_left(&buffers));
	damage.unread_bytes = is_all_zeros(rest) ? 0 : rest.size;
	return damage;
}
