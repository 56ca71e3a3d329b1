#include "perfrec/perfrec.h"

enum {
	WORD = 8,
	FIRST_ATTR_SIZE = 64,
	READ_TIME_ENABLED = 1 << 0,
	READ_TIME_RUNNING = 1 << 1,
	READ_ID = 1 << 2,
	READ_GROUP = 1 << 3,
	READ_LOST = 1 << 4,
	BRANCH_HW_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19,
	// Those after the stack: weights, the data's source, a transaction, more registers, a physical address.
	FIELDS_BEFORE_CGROUP = 1 << 14 | 1 << 24 | 1 << 15 | 1 << 17 | 1 << 18 | 1 << 19,
	PROTECTION_EXECUTE = 4,
	FLAG_SHARED = 1,
	MAX_BUILD_ID_SIZE = 20,
};

// Chain entries from here up say whose addresses follow.
#define FIRST_CONTEXT ((uint64_t)-4095)

// The flags are C bit-fields, which a big-endian compiler lays out from the top.
static bool attr_flag(const struct cursor *cursor, uint64_t flags, unsigned bit)
{
	return flags >> (cursor->big_endian ? 63 - bit : bit) & 1;
}

bool perfrec_read_attr(struct cursor *cursor, struct perfrec_attr *attr)
{
	*attr = (struct perfrec_attr){.type = cursor_u32(cursor)};
	uint32_t size = cursor_u32(cursor);
	if (size && size < FIRST_ATTR_SIZE)
		cursor_fail(cursor);
	// Fields that an older attr lacks read as zero.
	struct cursor fields = cursor_sub(cursor, (size ? size : FIRST_ATTR_SIZE) - WORD);
	attr->config = cursor_u64(&fields);
	attr->period = cursor_u64(&fields);
	attr->sample_type = cursor_u64(&fields);
	attr->read_format = cursor_u64(&fields);
	uint64_t flags = cursor_u64(&fields);
	attr->excludes_user = attr_flag(cursor, flags, 4);
	attr->excludes_kernel = attr_flag(cursor, flags, 5);
	attr->is_frequency = attr_flag(cursor, flags, 10);
	attr->sample_id_all = attr_flag(cursor, flags, 18);
	attr->excludes_user_chain = attr_flag(cursor, flags, 22);
	attr->has_clock = attr_flag(cursor, flags, 25);
	attr->has_switches = attr_flag(cursor, flags, 26);
	cursor_skip(&fields, 3 * WORD); // wake-ups, breakpoint type, config1, config2
	attr->branch_sample_type = cursor_u64(&fields);
	attr->user_register_mask = cursor_u64(&fields);
	cursor_u32(&fields); // the size of the stack copy
	attr->clock = (int32_t)cursor_u32(&fields);
	return !cursor->failed;
}

bool perfrec_next(struct cursor *records, struct perfrec *record)
{
	record->type = cursor_u32(records);
	record->misc = cursor_u16(records);
	uint16_t size = cursor_u16(records);
	if (size < PERFREC_HEADER_SIZE)
		cursor_fail(records);
	record->body = cursor_sub(records, (uint64_t)size - PERFREC_HEADER_SIZE);
	return !records->failed;
}

static uint64_t read_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

static struct cursor read_array(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
	return cursor_sub(cursor, count > cursor_left(cursor) ? UINT64_MAX : count * item_size);
}

// The fields that samples lead with and that other records end with, but for the identifier.
static void read_common(struct cursor *body, uint64_t fields, struct perfrec_origin *origin,
                        uint64_t *data_addr)
{
	if (fields & PERFREC_TID) {
		origin->pid = cursor_u32(body);
		origin->tid = cursor_u32(body);
	}
	origin->time_ns = read_if(body, fields & PERFREC_TIME);
	if (data_addr)
		*data_addr = read_if(body, fields & PERFREC_ADDR);
	if (fields & PERFREC_ID)
		origin->id = cursor_u64(body);
	read_if(body, fields & PERFREC_STREAM_ID);
	if (fields & PERFREC_CPU) {
		origin->cpu = cursor_u32(body);
		cursor_u32(body);
	}
}

bool perfrec_read_origin(const struct perfrec *record, const struct perfrec_attr *attr,
                         struct perfrec_origin *origin)
{
	*origin = (struct perfrec_origin){0};
	struct cursor body = record->body;
	uint64_t fields = attr->sample_type, data_addr;
	if (record->type == PERFREC_SAMPLE) {
		origin->id = read_if(&body, fields & PERFREC_IDENTIFIER);
		uint64_t identifier = origin->id;
		read_if(&body, fields & PERFREC_IP);
		read_common(&body, fields, origin, &data_addr);
		if (fields & PERFREC_IDENTIFIER)
			origin->id = identifier;
	} else if (attr->sample_id_all && record->type < PERFREC_FIRST_TOOL_TYPE) {
		fields &=
			PERFREC_TID | PERFREC_TIME | PERFREC_ID | PERFREC_STREAM_ID | PERFREC_CPU | PERFREC_IDENTIFIER;
		cursor_seek(&body, (uint64_t)body.size - (uint64_t)__builtin_popcountll(fields) * WORD);
		read_common(&body, fields, origin, NULL);
		if (fields & PERFREC_IDENTIFIER)
			origin->id = cursor_u64(&body);
	}
	return !body.failed;
}

static uint64_t words_for(uint64_t format, uint64_t mask)
{
	return (uint64_t)__builtin_popcountll(format & mask);
}

static struct cursor read_counters(struct cursor *body, uint64_t format)
{
	uint64_t times = words_for(format, READ_TIME_ENABLED | READ_TIME_RUNNING);
	uint64_t each = 1 + words_for(format, READ_ID | READ_LOST);
	if (!(format & READ_GROUP))
		return cursor_sub(body, (each + times) * WORD);
	uint64_t count = cursor_u64(body);
	cursor_skip(body, times * WORD);
	return read_array(body, count, each * WORD);
}

bool perfrec_next_counter(struct cursor *counters, const struct perfrec_attr *attr, uint64_t *total,
                          uint64_t *id)
{
	*total = cursor_u64(counters);
	if (!(attr->read_format & READ_GROUP))
		cursor_skip(counters, words_for(attr->read_format, READ_TIME_ENABLED | READ_TIME_RUNNING) * WORD);
	*id = read_if(counters, attr->read_format & READ_ID);
	read_if(counters, attr->read_format & READ_LOST);
	return !counters->failed;
}

static struct cursor read_branches(struct cursor *body, uint64_t branch_type)
{
	uint64_t count = cursor_u64(body);
	read_if(body, branch_type & BRANCH_HW_INDEX);
	struct cursor branches = read_array(body, count, 3 * WORD);
	if (branch_type & BRANCH_COUNTERS)
		read_array(body, count, WORD);
	return branches;
}

static struct span read_stack(struct cursor *body)
{
	struct span room = cursor_span(body, cursor_u64(body));
	uint64_t copied = read_if(body, room.size);
	if (copied > room.size)
		cursor_fail(body);
	return span_slice(room, 0, copied);
}

bool perfrec_read_sample(const struct perfrec *record, const struct perfrec_attr *attr,
                         struct perfrec_sample *sample)
{
	*sample = (struct perfrec_sample){.period = attr->is_frequency ? 0 : attr->period};
	struct cursor body = record->body;
	uint64_t fields = attr->sample_type;
	sample->origin.id = read_if(&body, fields & PERFREC_IDENTIFIER);
	sample->ip = read_if(&body, fields & PERFREC_IP);
	read_common(&body, fields, &sample->origin, &sample->data_addr);
	if (fields & PERFREC_PERIOD)
		sample->period = cursor_u64(&body);
	if (fields & PERFREC_READ)
		sample->counters = read_counters(&body, attr->read_format);
	if (fields & PERFREC_CALLCHAIN)
		sample->chain = read_array(&body, cursor_u64(&body), WORD);
	if (fields & PERFREC_RAW)
		sample->raw = cursor_span(&body, cursor_u32(&body));
	if (fields & PERFREC_BRANCH_STACK)
		sample->branches = read_branches(&body, attr->branch_sample_type);
	sample->register_abi = read_if(&body, fields & PERFREC_REGS_USER);
	if (sample->register_abi)
		sample->registers = cursor_sub(&body, words_for(attr->user_register_mask, UINT64_MAX) * WORD);
	if (fields & PERFREC_STACK_USER)
		sample->stack = read_stack(&body);
	if (fields & PERFREC_CGROUP && !(fields & FIELDS_BEFORE_CGROUP))
		sample->cgroup_id = cursor_u64(&body);
	return !body.failed;
}

static unsigned mode_of_context(uint64_t context, unsigned mode)
{
	switch ((int64_t)context) {
	case -32:
		return PERFREC_MODE_HYPERVISOR;
	case -128:
		return PERFREC_MODE_KERNEL;
	case -512:
		return PERFREC_MODE_USER;
	case -640: // a cookie follows, for user frames that come in a later record
		return 0;
	case -2176:
		return PERFREC_MODE_GUEST_KERNEL;
	case -2560:
		return PERFREC_MODE_GUEST_USER;
	default:
		return mode;
	}
}

bool perfrec_next_chain_part(struct cursor *chain, unsigned *mode, struct cursor *addresses)
{
	while (cursor_left(chain) >= WORD) {
		struct cursor ahead = *chain;
		uint64_t count = 0;
		while (cursor_left(&ahead) >= WORD && cursor_u64(&ahead) < FIRST_CONTEXT)
			count++;
		if (count) {
			*addresses = cursor_sub(chain, count * WORD);
			return true;
		}
		*mode = mode_of_context(cursor_u64(chain), *mode);
	}
	return false;
}

bool perfrec_read_mmap(const struct perfrec *record, struct perfrec_mmap *mmap)
{
	struct cursor body = record->body;
	*mmap = (struct perfrec_mmap){.is_executable = !(record->misc & PERFREC_MISC_MMAP_DATA)};
	mmap->pid = cursor_u32(&body);
	mmap->tid = cursor_u32(&body);
	mmap->start = cursor_u64(&body);
	mmap->length = cursor_u64(&body);
	mmap->file_offset = cursor_u64(&body);
	if (record->type == PERFREC_MMAP2) {
		struct cursor identity = cursor_sub(&body, 3 * WORD);
		if (record->misc & PERFREC_MISC_MMAP_BUILD_ID) {
			uint8_t size = cursor_u8(&identity);
			cursor_skip(&identity, 3);
			mmap->build_id = cursor_span(&identity, MIN(size, MAX_BUILD_ID_SIZE));
		} else {
			mmap->major = cursor_u32(&identity);
			mmap->minor = cursor_u32(&identity);
			mmap->inode = cursor_u64(&identity);
			mmap->generation = cursor_u64(&identity);
		}
		// Old versions of the perf tool leave the protection out of the records that they make up.
		uint32_t protection = cursor_u32(&body);
		if (protection)
			mmap->is_executable = protection & PROTECTION_EXECUTE;
		mmap->is_shared = cursor_u32(&body) & FLAG_SHARED;
	}
	mmap->path = cursor_text(&body);
	return !body.failed;
}

bool perfrec_read_comm(const struct perfrec *record, struct perfrec_comm *comm)
{
	struct cursor body = record->body;
	comm->pid = cursor_u32(&body);
	comm->tid = cursor_u32(&body);
	comm->is_exec = record->misc & PERFREC_MISC_COMM_EXEC;
	comm->name = cursor_text(&body);
	return !body.failed;
}

bool perfrec_read_task(const struct perfrec *record, struct perfrec_task *task)
{
	struct cursor body = record->body;
	task->pid = cursor_u32(&body);
	task->parent_pid = cursor_u32(&body);
	task->tid = cursor_u32(&body);
	task->parent_tid = cursor_u32(&body);
	task->time_ns = cursor_u64(&body);
	return !body.failed;
}

bool perfrec_read_lost(const struct perfrec *record, uint64_t *count)
{
	struct cursor body = record->body;
	read_if(&body, record->type == PERFREC_LOST); // the event's id
	*count = cursor_u64(&body);
	return !body.failed;
}
