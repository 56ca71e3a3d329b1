// Reading a unit's entries. Most are only ever skipped, so that is what must be fast.
#pragma once

#include "dwarf/internal.h"

enum {
	VARIABLE_SIZE = UINT16_MAX
};

// The attributes that matter here.
enum field {
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, // an abstract origin or a specification
	FIELD_DECL_LINE,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_STMT_LIST,
	FIELD_LANGUAGE,
	FIELD_COMP_DIR,
	FIELD_STR_OFFSETS_BASE,
	FIELD_ADDR_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_RANGES_BASE,
	FIELD_DWO_NAME,
	FIELD_DWO_ID,
	FIELD_OTHER,
	FIELD_COUNT,
};

struct abbrev {
	uint64_t code;
	uint32_t first_attribute;
	uint16_t tag, attribute_count;
	uint16_t size; // of all its attributes, or VARIABLE_SIZE
	bool has_children : 1, has_code : 1;
	bool ends_with_sibling : 1; // in four bytes, as GCC writes it
};

struct die {
	struct abbrev abbrev;
	uint32_t present; // a bit for each field
	struct value fields[FIELD_COUNT];
};

struct attribute {
	uint16_t form;
	uint16_t size; // or VARIABLE_SIZE
	uint32_t field;
	uint32_t constant; // of DW_FORM_implicit_const, which here holds only lines, files and languages
};

struct abbrevs {
	const struct source *source;
	uint64_t unread_offset; // UINT64_MAX once the table has ended
	struct encoding encoding;
	VEC(struct abbrev) list;
	VEC(struct attribute) attributes;
	struct map index_of_code; // for those whose code is not their place in the list
};

struct abbrevs *abbrevs_create(const struct source *source, uint64_t offset, struct encoding encoding);
void abbrevs_destroy(struct abbrevs *abbrevs);
// Reads the table as far as that code. The result lasts until the next call.
const struct abbrev *abbrevs_find(struct abbrevs *abbrevs, uint64_t code);

struct value value_read(struct cursor *cursor, uint32_t form, struct encoding encoding);
struct cursor unit_cursor(const struct unit *unit, uint64_t offset);
bool die_read_at(const struct unit *unit, uint64_t offset, struct die *die);

static inline struct value die_field(const struct die *die, enum field field)
{
	return die->present >> field & 1 ? die->fields[field] : (struct value){0};
}

// Reads an entry's code, after which comes die_skip or die_finish. NULL at the end of a list of children,
// or on failure. The result lasts until the next call.
static inline const struct abbrev *die_begin(const struct unit *unit, struct cursor *cursor)
{
	struct abbrevs *abbrevs = unit->abbrevs;
	uint64_t code = cursor_uleb(cursor);
	if (!code)
		return NULL;
	if (code <= abbrevs->list.count && abbrevs->list.items[code - 1].code == code)
		return &abbrevs->list.items[code - 1];
	const struct abbrev *abbrev = abbrevs_find(abbrevs, code);
	if (!abbrev)
		cursor_fail(cursor);
	return abbrev;
}

void die_finish(const struct unit *unit, struct cursor *cursor, const struct abbrev *abbrev, struct die *die);
void die_skip_variable(const struct unit *unit, struct cursor *cursor, const struct abbrev *abbrev);

static inline void die_skip(const struct unit *unit, struct cursor *cursor, const struct abbrev *abbrev)
{
	if (abbrev->size == VARIABLE_SIZE)
		die_skip_variable(unit, cursor, abbrev);
	else
		cursor_skip(cursor, abbrev->size);
}
