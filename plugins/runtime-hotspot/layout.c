#include "layout.h"

#include "base/hash.h"
#include "base/text.h"

enum {
	MOST_ENTRIES = 4096,
	LARGEST_ENTRY = 128,
	LONGEST_NAME = 256,
	MOST_NAMES = 3,
};

static const struct wanted {
	enum {
		OPTIONAL,
		NEEDED
	} need;
	size_t offset;
	const char *names[MOST_NAMES];
} wanted_fields[] = {
#define X(need, name, ...) {need, offsetof(struct layout, name), {__VA_ARGS__}},
	JVM_FIELDS(X)
#undef X
};

struct search {
	const pc_runtime_process *process;
	struct layout *layout;
	struct map by_name; // from its hash to an offset in the layout
	struct buffer entry, name;
};

static void search_deinit(struct search *search)
{
	map_deinit(&search->by_name);
	buffer_deinit(&search->entry);
	buffer_deinit(&search->name);
}

static struct field *field_at(struct layout *layout, uint64_t offset)
{
	return (struct field *)(void *)((char *)layout + offset);
}

static uint64_t exported(const struct search *search, const char *table, const char *suffix)
{
	AUTO_FREE char *name = text_format("gHotSpotVM%s%s", table, suffix);
	const pc_runtime_process *process = search->process;
	return target_word(process, process->find_symbol(process, name, NULL));
}

static uint64_t column(const struct search *search, uint64_t offset, size_t size)
{
	return field_of(buffer_span(&search->entry), offset, size);
}

static bool add_name(struct search *search, uint64_t offset)
{
	return target_text(search->process, column(search, offset, 8), LONGEST_NAME, &search->name);
}

// Reads an entry, and the name that it leads with. The last has none.
static bool read_entry(struct search *search, uint64_t abs_addr, uint64_t size, uint64_t name_offset)
{
	buffer_cut(&search->entry, 0);
	buffer_cut(&search->name, 0);
	return target_bytes(search->process, abs_addr, size, LARGEST_ENTRY, &search->entry) &&
	       add_name(search, name_offset);
}

static struct field *named_field(const struct search *search)
{
	struct map_slot *slot = map_find(&search->by_name, hash_text(0, buffer_text(&search->name)));
	return slot ? field_at(search->layout, slot->number) : NULL;
}

static size_t size_of_type(const char *type)
{
	if (text_equal(type, "bool"))
		return 1;
	if (text_equal(type, "u2") || text_equal(type, "int16_t") || text_equal(type, "unsigned short"))
		return 2;
	return text_equal(type, "u4") || text_equal(type, "int") || text_equal(type, "unsigned int") ? 4 : 8;
}

static void read_fields(struct search *search)
{
	uint64_t table = exported(search, "Struct", "s"), size = exported(search, "Struct", "EntryArrayStride");
	uint64_t owner = exported(search, "Struct", "EntryTypeNameOffset");
	uint64_t name = exported(search, "Struct", "EntryFieldNameOffset");
	uint64_t type = exported(search, "Struct", "EntryTypeStringOffset");
	uint64_t is_static = exported(search, "Struct", "EntryIsStaticOffset");
	uint64_t offset = exported(search, "Struct", "EntryOffsetOffset");
	uint64_t address = exported(search, "Struct", "EntryAddressOffset");
	for (size_t i = 0; i < MOST_ENTRIES && read_entry(search, table + i * size, size, owner); i++) {
		buffer_add_text(&search->name, "::");
		struct field *field = add_name(search, name) ? named_field(search) : NULL;
		if (!field)
			continue;
		buffer_cut(&search->name, 0);
		add_name(search, type);
		*field = (struct field){column(search, column(search, is_static, 4) ? address : offset, 8),
		                        size_of_type(buffer_text(&search->name))};
	}
}

// Types and constants are both a name and a 32-bit number.
static void read_numbers(struct search *search, const char *kind, const char *name_column,
                         const char *number_column)
{
	uint64_t table = exported(search, kind, "s"), size = exported(search, kind, "EntryArrayStride");
	uint64_t name = exported(search, kind, name_column), number = exported(search, kind, number_column);
	for (size_t i = 0; i < MOST_ENTRIES && read_entry(search, table + i * size, size, name); i++) {
		struct field *field = named_field(search);
		if (field)
			*field = (struct field){(uint64_t)(int32_t)column(search, number, 4), 4};
	}
}

bool layout_read(const pc_runtime_process *process, struct layout *layout)
{
	SCOPED(search) search = {process, layout};
	const struct wanted *end = wanted_fields + COUNT_OF(wanted_fields);
	for (const struct wanted *wanted = wanted_fields; wanted < end; wanted++)
		for (size_t i = 0; i < MOST_NAMES && wanted->names[i]; i++)
			map_insert(&search.by_name, hash_text(0, wanted->names[i]))->number = wanted->offset;
	read_fields(&search);
	read_numbers(&search, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
	read_numbers(&search, "IntConstant", "EntryNameOffset", "EntryValueOffset");
	for (const struct wanted *wanted = wanted_fields; wanted < end; wanted++)
		if (wanted->need == NEEDED && !field_at(layout, wanted->offset)->size)
			return false;
	return layout->point.offset != 0;
}
