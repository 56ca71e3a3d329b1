// pprof's protobuf. Its fields come in any order, so they are indexed first and decoded on use.
#pragma once

#include "base/hash.h"
#include "pprof/comments.h"
#include "pprof/protobuf.h"
#include <profcore/profcore.h>

enum {
	MAX_VALUES = 64,
	MAX_LABELS = 256,
	MAX_INLINE_DEPTH = 1024
};

// A mapping, a location or a function.
struct entry {
	struct span bytes;
	const void *decoded; // a struct mapping or a pc_location, once it is used
};

struct table {
	VEC(struct entry) entries;
	struct map rows; // by id
};

// Who a sample belongs to. Equal texts have equal pointers.
struct owner {
	uint64_t pid, tid;
	const char *process_name, *thread_name;
};

struct sample {
	struct span bytes;
	struct owner owner;
	uint32_t process, thread; // numbered as they first appear
};

struct reader {
	const pc_host *host;
	pc_sink *sink;
	struct record period_type;
	struct comment_reader comments;
	VEC(struct record) value_types;
	VEC(struct sample) samples;
	struct table mappings, locations, functions;
	VEC(const char *) strings;
	struct text_table texts;
	struct numbers comment_indices, numbers, amounts;
	uint64_t period, default_type, time_ns, duration_ns;
	VEC(pc_frame) frames;
	VEC(pc_symbol) symbols;
	VEC(pc_label) labels, process_labels;
	struct arena arena;
	const char *fault; // the first
};

static inline bool require(struct reader *reader, bool condition, const char *fault)
{
	if (!condition && !reader->fault)
		reader->fault = fault;
	return condition;
}

void reader_index(struct reader *reader, struct span bytes);
void reader_deinit(struct reader *reader);
struct record read_record(struct reader *reader, struct span bytes);
// A repeated number comes alone or packed.
void add_numbers(struct reader *reader, struct numbers *numbers, const struct field *field);
// NULL for the empty string.
const char *string_at(struct reader *reader, uint64_t index);
struct entry *find_entry(const struct table *table, uint64_t id);

// stacks.c: sets the sample's frames from reader->numbers.
void add_frames(struct reader *reader, pc_sample_event *sample);
