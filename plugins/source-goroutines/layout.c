// The structs here are those of Go's src/internal/abi/type.go, for 64-bit CPUs.
#include "layout.h"

#include "base/text.h"

enum {
	KIND_MASK = 31,
	KIND_STRUCT = 25,
	MOST_FIELDS = 128,
	LONGEST_NAME = 31,
	STACK_GUARD_OFFSET = 16, // which compiled code relies on
};

struct slice {
	uint64_t items, count, capacity;
};

struct struct_type {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t others[4];
	struct slice fields;
};

struct field {
	uint64_t name, type, offset;
};

static bool read_memory(const struct go_memory *memory, uint64_t abs_addr, void *bytes, size_t length)
{
	return memory->read(memory->context, abs_addr, bytes, length);
}

// A name is a byte of flags, a byte of length and the text.
static bool has_name(const struct go_memory *memory, const struct field *field, const char *name)
{
	uint8_t bytes[2 + LONGEST_NAME];
	size_t length = strlen(name);
	return read_memory(memory, field->name, bytes, 2 + length) && bytes[1] == length &&
	       !memcmp(bytes + 2, name, length);
}

static bool find_field(const struct go_memory *memory, uint64_t type_addr, const char *name,
                       struct field *field)
{
	struct struct_type type;
	if (!read_memory(memory, type_addr, &type, sizeof type) || (type.kind & KIND_MASK) != KIND_STRUCT)
		return false;
	for (uint64_t i = 0; i < MIN(type.fields.count, MOST_FIELDS); i++)
		if (read_memory(memory, type.fields.items + i * sizeof *field, field, sizeof *field) &&
		    has_name(memory, field, name))
			return true;
	return false;
}

static bool read_offsets(struct go_layout *layout, const struct go_memory *memory, uint64_t g_type)
{
	static const char *const names[G_FIELD_COUNT] = {
		"stack", "syscallsp", "syscallpc", "atomicstatus", "goid", "waitreason", "trackingSeq", "startpc",
		"sp",    "pc",        "g",         "lr",           "bp"};
	struct field guard, saved, field;
	if (!find_field(memory, g_type, "stackguard0", &guard) || !find_field(memory, g_type, "sched", &saved))
		return false;
	// Go 1.18 keeps a flag in each offset's lowest bit.
	unsigned shift = guard.offset == 2 * (uint64_t)STACK_GUARD_OFFSET;
	for (size_t i = 0; i < G_FIELD_COUNT; i++) {
		if (!find_field(memory, i < G_SP ? g_type : saved.type, names[i], &field))
			return false;
		uint64_t offset = (field.offset >> shift) + (i < G_SP ? 0 : saved.offset >> shift);
		if (offset > LARGEST_G - 8)
			return false;
		layout->offsets[i] = (uint32_t)offset;
		layout->used_size = MAX(layout->used_size, (uint32_t)offset + 8);
	}
	return true;
}

static bool points_to_g(const struct go_layout *layout, const struct go_memory *memory, uint64_t abs_addr)
{
	uint64_t g, self;
	return read_memory(memory, abs_addr, &g, sizeof g) &&
	       read_memory(memory, g + layout->offsets[G_SELF], &self, sizeof self) && self == g;
}

static bool is_all_gs(const struct go_layout *layout, const struct go_memory *memory, uint64_t abs_addr)
{
	struct slice gs;
	// The newest may not have been filled in yet.
	return read_memory(memory, abs_addr, &gs, sizeof gs) && gs.count > 1 && gs.count <= gs.capacity &&
	       gs.capacity <= MOST_GOROUTINES && points_to_g(layout, memory, gs.items) &&
	       points_to_g(layout, memory, gs.items + gs.count / 2 * 8);
}

static bool read_reason(const struct go_memory *memory, uint64_t reasons, uint8_t number, char *text)
{
	struct {
		uint64_t bytes, length;
	} string;
	if (!read_memory(memory, reasons + number * sizeof string, &string, sizeof string) || !string.length ||
	    string.length > LONGEST_REASON || !read_memory(memory, string.bytes, text, string.length))
		return false;
	text[string.length] = '\0';
	return true;
}

bool go_layout_find(struct go_layout *layout, const struct go_memory *memory,
                    const struct references *candidates)
{
	*layout = (struct go_layout){0};
	bool has_offsets = false;
	vec_each (candidate, candidates)
		has_offsets = has_offsets || read_offsets(layout, memory, *candidate);
	if (!has_offsets)
		return false;
	vec_each (candidate, candidates) {
		char text[LONGEST_REASON + 1];
		if (!layout->all_gs && is_all_gs(layout, memory, *candidate))
			layout->all_gs = *candidate;
		if (read_reason(memory, *candidate, 1, text) && text_equal(text, "GC assist marking"))
			layout->reasons = *candidate;
	}
	return layout->all_gs;
}

bool go_layout_reason(const struct go_layout *layout, const struct go_memory *memory, uint8_t number,
                      char text[LONGEST_REASON + 1])
{
	return layout->reasons && read_reason(memory, layout->reasons, number, text);
}
