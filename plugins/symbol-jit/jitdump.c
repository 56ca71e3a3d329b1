// jit-PID.dump, as in Linux's tools/perf/Documentation/jitdump-specification.txt.
#include "base/cursor.h"
#include "code_log.h"

#define JITDUMP_MAGIC UINT32_C(0x4a695444)
#define V8_PADDING UINT32_C(0xdeadbeef)

enum {
	HEADER_SIZE = 40,
	RECORD_PREFIX_SIZE = 16,
	LINE_PREFIX_SIZE = 16,
	FLAG_CPU_CLOCK = 1,
	MAX_NAME_LENGTH = 8192,
	ELF_HEADER_SIZE = 0x40
};

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES
};

struct record {
	uint32_t type, size;
	uint64_t time_ns;
	struct cursor body;
};

struct load {
	uint32_t tid;
	uint64_t abs_addr, size, index;
	const char *name;
	struct span bytes;
};

struct line_table {
	struct cursor entries;
	uint64_t abs_addr, count;
	uint64_t entry_size; // 0 when each entry ends with its file's name
};

struct line_entry {
	uint64_t offset; // from the table's abs_addr
	uint32_t line;
	const char *file;
};

static struct cursor cursor_in(const struct code_log *log, uint64_t offset)
{
	struct cursor cursor = cursor_at(log->bytes, offset);
	cursor.big_endian = log->is_big_endian;
	return cursor;
}

// False unless the record is all there.
static bool read_record(const struct code_log *log, uint64_t offset, struct record *record)
{
	struct cursor cursor = cursor_in(log, offset);
	record->type = cursor_u32(&cursor);
	record->size = cursor_u32(&cursor);
	record->time_ns = cursor_u64(&cursor);
	record->body = cursor_sub(&cursor, (uint64_t)record->size - RECORD_PREFIX_SIZE);
	return !cursor.failed;
}

static bool read_load(const struct code_log *log, uint64_t offset, struct load *load)
{
	struct record record;
	if (!log->is_jitdump || !read_record(log, offset, &record))
		return false;
	cursor_skip(&record.body, 4); // pid
	load->tid = cursor_u32(&record.body);
	cursor_skip(&record.body, 8); // vma
	load->abs_addr = cursor_u64(&record.body);
	load->size = cursor_u64(&record.body);
	load->index = cursor_u64(&record.body);
	load->name = cursor_text(&record.body);
	if (record.body.failed || !load->name[0])
		return false;
	load->bytes = cursor_span(&record.body, load->size);
	return true;
}

static bool read_header(struct code_log *log)
{
	struct cursor header = cursor_of(log->bytes);
	uint32_t magic = cursor_u32(&header);
	log->is_big_endian = header.big_endian = magic == __builtin_bswap32(JITDUMP_MAGIC);
	cursor_skip(&header, 4); // version
	uint32_t size = cursor_u32(&header);
	cursor_skip(&header, 4); // machine
	log->is_from_v8 = cursor_u32(&header) == V8_PADDING;
	cursor_skip(&header, 12); // pid and time
	log->has_times = !(cursor_u64(&header) & FLAG_CPU_CLOCK);
	log->is_jitdump = !header.failed && (magic == JITDUMP_MAGIC || log->is_big_endian) && size >= HEADER_SIZE;
	log->bad_count = !header.failed && !log->is_jitdump;
	log->read_size = log->is_jitdump ? size : 0;
	return log->is_jitdump;
}

static void add_code(struct code_log *log, uint64_t load_offset, const struct load *load, uint64_t time_ns,
                     struct code_table *table)
{
	struct code code = {load->abs_addr, load->abs_addr + load->size, .log = log, .offset = load_offset};
	code.earliest_ns = log->has_times ? time_ns : 0;
	code.latest_ns = log->has_times ? time_ns : UINT64_MAX;
	code.name = arena_text_n(&log->names, load->name, strnlen(load->name, MAX_NAME_LENGTH));
	code_table_add(table, code);
}

static bool take_load(struct code_log *log, uint64_t offset, uint64_t time_ns, struct code_table *table)
{
	struct load load;
	if (!read_load(log, offset, &load))
		return false;
	map_insert(&log->loads_by_index, load.index)->number = offset;
	const struct map_slot *lines = map_find(&log->lines_by_address, load.abs_addr);
	if (lines) {
		map_insert(&log->lines_by_load, offset)->number = lines->number;
		map_remove(&log->lines_by_address, load.abs_addr);
	}
	add_code(log, offset, &load, time_ns, table);
	return true;
}

static bool take_move(struct code_log *log, struct record *record, struct code_table *table)
{
	cursor_skip(&record->body, 24); // pid, tid, vma and the old address
	uint64_t new_abs_addr = cursor_u64(&record->body);
	cursor_skip(&record->body, 8); // the size, which cannot change
	const struct map_slot *loaded = map_find(&log->loads_by_index, cursor_u64(&record->body));
	struct load load;
	if (record->body.failed || !loaded || !read_load(log, loaded->number, &load))
		return false;
	load.abs_addr = new_abs_addr;
	add_code(log, loaded->number, &load, record->time_ns, table);
	return true;
}

void jitdump_read(struct code_log *log, struct code_table *table)
{
	if (!log->is_jitdump && !read_header(log))
		return;
	for (struct record record; read_record(log, log->read_size, &record); log->read_size += record.size) {
		if (record.type == RECORD_LOAD)
			log->bad_count += !take_load(log, log->read_size, record.time_ns, table);
		else if (record.type == RECORD_MOVE)
			log->bad_count += !take_move(log, &record, table);
		else if (record.type == RECORD_LINES)
			map_insert(&log->lines_by_address, cursor_u64(&record.body))->number = log->read_size;
	}
}

struct span jitdump_code_bytes(const struct code *code)
{
	struct load load;
	return read_load(code->log, code->offset, &load) ? load.bytes : (struct span){0};
}

uint32_t jitdump_thread(const struct code *code)
{
	struct load load;
	return read_load(code->log, code->offset, &load) ? load.tid : 0;
}

static bool is_file_name(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((uint8_t)*at < ' ')
			return false;
	return text[0] && utf8_is_valid(text);
}

// Leaves `file` alone when the entry says "as before".
static bool next_line_entry(struct line_table *table, struct line_entry *entry)
{
	if (!table->count)
		return false;
	table->count--;
	entry->offset = cursor_u64(&table->entries) - table->abs_addr;
	entry->line = cursor_u32(&table->entries);
	cursor_skip(&table->entries, 4); // column
	if (table->entry_size) {
		cursor_skip(&table->entries, table->entry_size - LINE_PREFIX_SIZE);
	} else {
		const char *file = cursor_text(&table->entries);
		entry->file = text_equal(file, "\xff") ? entry->file : file;
	}
	return !table->entries.failed;
}

// Whether every entry lies in the code. V8 and LLVM add to each address the size of the ELF header that
// `perf inject` once put before the code, and others do not, so this also finds that `bias`.
static bool check_lines(struct line_table table, uint64_t code_size, bool is_from_v8, uint64_t *bias)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	for (struct line_entry entry = {0}; next_line_entry(&table, &entry);) {
		lowest = MIN(lowest, entry.offset);
		highest = MAX(highest, entry.offset);
	}
	bool is_biased =
		lowest >= ELF_HEADER_SIZE && (is_from_v8 || lowest == ELF_HEADER_SIZE || highest > code_size);
	*bias = is_biased ? ELF_HEADER_SIZE : 0;
	return !table.entries.failed && highest - *bias <= code_size;
}

static bool read_line_table(const struct code *code, struct line_table *table, uint64_t *bias)
{
	const struct code_log *log = code->log;
	const struct map_slot *lines = map_find(&log->lines_by_load, code->offset);
	struct record record;
	if (!lines || !read_record(log, lines->number, &record))
		return false;
	*table = (struct line_table){.abs_addr = cursor_u64(&record.body)};
	table->count = cursor_u64(&record.body);
	table->entries = record.body;
	if (!table->count || check_lines(*table, code->end - code->start, log->is_from_v8, bias))
		return table->count;
	// Node 20 may write freed memory, NULs and all, in place of a script's name. The length is still right.
	table->entry_size = cursor_left(&table->entries) / table->count;
	return log->is_from_v8 && check_lines(*table, code->end - code->start, true, bias);
}

bool jitdump_find_line(const struct code *code, uint64_t code_offset, const char **file, uint32_t *line)
{
	struct line_table table;
	uint64_t bias;
	if (!read_line_table(code, &table, &bias))
		return false;
	struct line_entry best = {0};
	for (struct line_entry entry = {0}; next_line_entry(&table, &entry);)
		if (entry.offset <= code_offset + bias && entry.offset >= best.offset)
			best = entry;
	if (!best.line)
		return false;
	if (best.file && is_file_name(best.file))
		*file = best.file;
	*line = best.line;
	return true;
}
