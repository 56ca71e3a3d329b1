// /tmp/perf-PID.map: lines of "START SIZE NAME", the numbers in hex.
#include "code_log.h"

enum {
	MAX_NAME_LENGTH = 8192,
	TAIL_SIZE = 256
};

struct perf_map_line {
	uint64_t start, size;
	struct span name;
};

void code_log_deinit(struct code_log *log)
{
	arena_deinit(&log->names);
	map_deinit(&log->lines_by_address);
	map_deinit(&log->lines_by_load);
	map_deinit(&log->loads_by_index);
}

// Takes the next line, which need not be sound, from the front of `text`. False if no whole line is left.
static bool next_line(struct span *text, struct perf_map_line *line, bool *is_sound)
{
	const uint8_t *newline = text->size ? memchr(text->data, '\n', text->size) : NULL;
	if (!newline)
		return false;
	struct span whole = {text->data, (size_t)(newline - text->data)};
	*text = (struct span){newline + 1, text->size - whole.size - 1};
	whole.size -= whole.size && whole.data[whole.size - 1] == '\r';
	// The file's owner can change it under us, so the numbers are read from a copy that is sure to end.
	char head[96] = {0};
	copy_bytes(head, whole.data, MIN(whole.size, sizeof head - 1));
	const char *at = head + strspn(head, " \t");
	*is_sound = text_read_number(&at, 16, &line->start);
	at += strspn(at, " \t");
	*is_sound = *is_sound && text_read_number(&at, 16, &line->size) && strspn(at, " \t");
	size_t name_offset = (size_t)(at - head) + strspn(at, " \t");
	line->name = span_slice(whole, name_offset, MIN(whole.size - name_offset, MAX_NAME_LENGTH));
	*is_sound = *is_sound && line->name.size && line->name.data[0];
	return true;
}

static uint64_t hash_tail(const struct code_log *log)
{
	uint64_t size = MIN(log->read_size, TAIL_SIZE);
	struct span tail = span_slice(log->bytes, log->read_size - size, size);
	return tail.size ? hash_bytes(0, tail.data, tail.size) : 0;
}

static void date_code(struct code *code, uint64_t end_offset, const struct growth *growth)
{
	code->earliest_ns = end_offset == growth->size ? growth->written_ns : growth->after_ns;
	code->latest_ns = growth->written_ns + FILE_CLOCK_TICK_NS;
}

void perf_map_read(struct code_log *log, const struct growth *growth, size_t growth_count,
                   struct code_table *table)
{
	if (log->read_size > log->bytes.size || log->tail_hash != hash_tail(log))
		log->read_size = 0; // as by each `jcmd PID Compiler.perfmap`
	struct span text = span_slice(log->bytes, log->read_size, log->bytes.size - log->read_size);
	struct perf_map_line line;
	size_t step = 0;
	for (bool is_sound; next_line(&text, &line, &is_sound);) {
		log->read_size = log->bytes.size - text.size;
		log->bad_count += !is_sound;
		if (!is_sound)
			continue;
		struct code code = {line.start, line.start + line.size, .latest_ns = UINT64_MAX, .log = log};
		code.name = arena_text_n(&log->names, (const char *)line.name.data, line.name.size);
		while (step < growth_count && growth[step].size < log->read_size)
			step++;
		if (step < growth_count)
			date_code(&code, log->read_size, &growth[step]);
		else if (step)
			code.earliest_ns = growth[step - 1].written_ns;
		code_table_add(table, code);
	}
	log->tail_hash = hash_tail(log);
}
