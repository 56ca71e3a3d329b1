// The names of inlined functions, which are spread over the id and type streams.
#include "internal.h"

enum {
	STREAM_TYPES = 2,
	STREAM_IDS = 4
};

enum leaf_kind {
	LF_CLASS = 0x1504,
	LF_STRUCTURE = 0x1505,
	LF_UNION = 0x1506,
	LF_INTERFACE = 0x1519,
	LF_FUNC_ID = 0x1601,
	LF_MFUNC_ID = 0x1602,
	LF_SUBSTR_LIST = 0x1604,
	LF_STRING_ID = 0x1605,
	LF_CLASS2 = 0x1608,
	LF_STRUCTURE2 = 0x1609,
	LF_CHAR = 0x8000,
	LF_USHORT = 0x8002,
	LF_ULONG = 0x8004
};

enum {
	MAX_SCOPE_LENGTH = 65536
};

static void index_table(struct type_table *table, struct span stream)
{
	table->is_indexed = true;
	struct cursor header = cursor_at(stream, 4);
	uint32_t header_size = cursor_u32(&header);
	table->first_index = cursor_u32(&header);
	table->records = stream;
	struct cursor records = cursor_at(stream, header_size);
	struct record record;
	for (size_t offset = records.offset; read_record(&records, &record); offset = records.offset)
		vec_push(&table->offsets, (uint32_t)offset);
}

// A missing record has kind 0 and no body.
static struct record find_record(struct pdb *pdb, uint32_t stream, uint32_t index)
{
	struct type_table *table = stream == STREAM_IDS ? &pdb->ids : &pdb->types;
	if (!table->is_indexed)
		index_table(table, msf_stream(&pdb->msf, stream));
	struct record record = {0};
	if (index - table->first_index < table->offsets.count) {
		struct cursor records = cursor_at(table->records, table->offsets.items[index - table->first_index]);
		read_record(&records, &record);
	}
	return record;
}

// A small number stands for itself, and a large one follows its kind.
static void skip_number(struct cursor *cursor)
{
	uint16_t kind = cursor_u16(cursor);
	cursor_skip(cursor, kind < LF_CHAR      ? 0
	                    : kind == LF_CHAR   ? 1
	                    : kind <= LF_USHORT ? 2
	                    : kind <= LF_ULONG  ? 4
	                                        : 8);
}

static void add_class_name(struct pdb *pdb, uint32_t index, struct buffer *name)
{
	struct record type = find_record(pdb, STREAM_TYPES, index);
	bool has_late_count = type.kind == LF_CLASS2 || type.kind == LF_STRUCTURE2;
	if (type.kind != LF_CLASS && type.kind != LF_STRUCTURE && type.kind != LF_INTERFACE &&
	    type.kind != LF_UNION && !has_late_count)
		return;
	cursor_skip(&type.body, type.kind == LF_UNION ? 8 : 16); // properties, and indices of its parts
	if (has_late_count)
		skip_number(&type.body);
	skip_number(&type.body); // size
	buffer_add_text(name, cursor_text(&type.body));
}

// A long text has a list of the parts that go before its own.
static void add_string(struct pdb *pdb, uint32_t id, bool may_have_parts, struct buffer *name)
{
	struct record string = find_record(pdb, STREAM_IDS, id);
	if (string.kind != LF_STRING_ID)
		return;
	struct record parts = find_record(pdb, STREAM_IDS, cursor_u32(&string.body));
	if (may_have_parts && parts.kind == LF_SUBSTR_LIST)
		for (uint32_t count = cursor_u32(&parts.body);
		     count && cursor_left(&parts.body) && name->size < MAX_SCOPE_LENGTH; count--)
			add_string(pdb, cursor_u32(&parts.body), false, name);
	buffer_add_text(name, cursor_text(&string.body));
}

static const char *make_name(struct pdb *pdb, uint32_t id)
{
	struct record function = find_record(pdb, STREAM_IDS, id);
	if (function.kind != LF_FUNC_ID && function.kind != LF_MFUNC_ID)
		return "[inlined function]";
	SCOPED(buffer) scope = {0};
	if (function.kind == LF_MFUNC_ID)
		add_class_name(pdb, cursor_u32(&function.body), &scope);
	else
		add_string(pdb, cursor_u32(&function.body), true, &scope);
	cursor_skip(&function.body, 4); // type
	const char *name = cursor_text(&function.body);
	return scope.size ? arena_format(&pdb->texts, "%s::%s", buffer_text(&scope), name) : name;
}

const char *inlinee_name(struct pdb *pdb, uint32_t id)
{
	struct map_slot *slot = map_insert(&pdb->inlinee_names, id);
	if (!slot->pointer)
		slot->pointer = (void *)make_name(pdb, id);
	return slot->pointer;
}
