// The tables of an OTLP message. Their rows are found first, and decoded on use.
#pragma once

#include "importing/importing.h"
#include "pprof/comments.h"
#include "pprof/otlp_schema.h"
#include "pprof/protobuf.h"

struct dictionary {
	pc_sink *sink;
	struct comment_reader comments;
	VEC(struct span) tables[OTLP_TABLE_END];
	const pc_location **locations; // by row, once they are used
	struct text_table texts;
	const char *fault; // the first
};

// Also checks that the message is whole.
void dictionary_read(struct dictionary *dictionary, struct span data);
void dictionary_deinit(struct dictionary *dictionary);
struct span dictionary_row(struct dictionary *dictionary, enum otlp_field table, uint64_t row);
const char *dictionary_text(struct dictionary *dictionary, struct span bytes);
// By its row, or by the field that holds that. NULL for the empty string.
const char *dictionary_string_in(struct dictionary *dictionary, struct span message, enum otlp_field id);
const char *dictionary_string(struct dictionary *dictionary, uint64_t row);
// One that is neither text nor a number has no key.
pc_label dictionary_attribute(struct dictionary *dictionary, struct span attribute, bool is_in_table);
void dictionary_stack(struct dictionary *dictionary, uint64_t row, struct frame_list *frames);

// The last field of that id, or one that is all zero.
struct field message_field(struct span message, enum otlp_field id);
// Replaces `numbers` with those of a repeated field, which may come alone or packed.
void message_numbers(struct span message, enum otlp_field id, struct numbers *numbers);
void numbers_deinit(struct numbers *numbers);

// `each_message (sample, profile, OTLP_PROFILE_SAMPLES)` visits the repeated field's messages.
struct repetition {
	struct cursor cursor;
	struct span bytes;
};
bool repetition_next(struct repetition *repetition, enum otlp_field id);
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define each_message(item, message, id) \
	for (struct repetition item = {cursor_of(message)}; repetition_next(&item, id);)
// NOLINTEND(bugprone-macro-parentheses)
