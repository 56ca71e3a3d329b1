// The tables that all the profiles of one OTLP message share. Each row is kept once.
#pragma once

#include "pprof/comments.h"
#include "pprof/otlp_schema.h"
#include "pprof/protobuf_writer.h"

struct dictionary {
	const pc_host *host;
	const pc_profile *profile;
	struct text_table strings;
	struct numbering stacks, locations, functions;
	VEC(struct span) attributes; // encoded, from row 1
	struct row_index attribute_index;
	struct arena arena;
};

void dictionary_init(struct dictionary *dictionary, const pc_host *host, const pc_profile *profile);
void dictionary_deinit(struct dictionary *dictionary);
// Adds a field with the text's row, unless it is NULL.
void dictionary_add_string(struct dictionary *dictionary, struct buffer *out, unsigned field,
                           const char *text);
// These give the attribute's row.
uint32_t dictionary_label(struct dictionary *dictionary, pc_label label);
uint32_t dictionary_comments(struct dictionary *dictionary, const struct comments *comments);
// Once every sample has been written.
void dictionary_write(struct dictionary *dictionary, struct buffer *out);

// The label's text or number, as an AnyValue.
void add_label_value(struct buffer *out, unsigned field, pc_label label);
