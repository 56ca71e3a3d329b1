// What pprof and OTLP have no field for goes in comments, which read "KEY: VALUE". The first is the
// writer's, and keys that are not ours are metadata. pprof does not show those that start with "#".
#pragma once

#include "base/hash.h"
#include <profcore/profcore.h>

struct comments {
	VEC(const char *) texts;
	struct arena arena;
};

void comments_init(struct comments *comments, const pc_host *host, const pc_profile *profile);
void comments_deinit(struct comments *comments);

// Starts as {sink}. Borrows the comments that it is given.
struct comment_reader {
	pc_sink *sink;
	bool is_own; // profcore wrote the file
	size_t plain_count;
	const char *title, *note_kind;
	struct text_table process_keys; // the labels that belong to processes
	VEC(const char *) levels, periods;
};

// Emits the notes and the metadata, and keeps the rest.
void comment_reader_take(struct comment_reader *reader, const char *comment);
// Emits what is known of a value. `period` is the file's own, and counts only if another tool wrote it.
void comment_reader_describe(struct comment_reader *reader, const char *name, const char *unit,
                             pc_value_info period);
void comment_reader_deinit(struct comment_reader *reader);
