// Reads the JSON of a Firefox profile leniently: what has another type than expected counts as absent.
#pragma once

#include "base/text.h"
#include "document.h"
#include "json/reader.h"

enum {
	MS_DECIMALS = 6,
	US_DECIMALS = 3
};

struct parser {
	struct json_reader json;
	struct document *document;
};

// Loops over the members of an object or the items of an array. Anything else is skipped, as the
// format has null in many such places.
// NOLINTBEGIN(bugprone-macro-parentheses): `key` is a name being declared
#define each_key(key, parser) \
	for (const char *key = enter(parser, JSON_OBJECT) ? json_next_key(&(parser)->json) : NULL; key; \
	     (key) = json_next_key(&(parser)->json))
// NOLINTEND(bugprone-macro-parentheses)
#define each_item(parser) \
	for (bool is_array = enter(parser, JSON_ARRAY); is_array && json_next_item(&(parser)->json);)

// Skips the next value unless it has this type.
static inline bool is_next(struct parser *parser, enum json_type type)
{
	if (json_peek(&parser->json) == type)
		return true;
	json_skip(&parser->json);
	return false;
}

static inline bool enter(struct parser *parser, enum json_type type)
{
	return is_next(parser, type) &&
	       (type == JSON_ARRAY ? json_enter_array(&parser->json) : json_enter_object(&parser->json));
}

static inline int64_t read_fixed(struct parser *parser, unsigned decimals)
{
	return is_next(parser, JSON_NUMBER) ? json_read_fixed(&parser->json, decimals) : ABSENT;
}

static inline bool read_bool(struct parser *parser)
{
	return is_next(parser, JSON_BOOL) && json_read_bool(&parser->json);
}

static inline const char *keep(struct parser *parser, const char *text)
{
	return text_table_intern(&parser->document->texts, text);
}

// Ids come as text or as numbers.
static inline const char *read_text(struct parser *parser)
{
	if (json_peek(&parser->json) == JSON_NUMBER) {
		char digits[24];
		snprintf(digits, sizeof digits, "%" PRId64, json_read_integer(&parser->json));
		return keep(parser, digits);
	}
	return is_next(parser, JSON_TEXT) ? keep(parser, json_read_text(&parser->json)) : NULL;
}

static inline void read_texts(struct parser *parser, struct texts *texts)
{
	each_item (parser)
		vec_push(texts, read_text(parser));
}

// meta.c: the member "meta".
void read_meta(struct parser *parser);
