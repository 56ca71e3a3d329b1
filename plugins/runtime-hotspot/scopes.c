// The names of compiled code. The compiler describes some points of a method, such as its calls. Each has a
// scope: a method, an index in its bytecode, and the scope that it was inlined into.
#include "jvm.h"

#include "base/text.h"

enum {
	MOST_INLINED = 256,
	MOST_STUBS = 4096,
	LONGEST_NAME = 128,
};

// The scope of the first point at or after `pc`, or 0.
static uint64_t scope_from(const struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
	const struct layout *layout = &jvm->layout;
	uint64_t size = layout->point.offset, count = blob->points.size / size, low = 0, high = count;
	int64_t offset = (int64_t)(pc - blob->code_start);
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		if ((int32_t)field_in(span_slice(blob->points, middle * size, size), layout->point_offset) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	uint64_t scope = 0;
	for (; low < count && !scope; low++)
		scope = field_in(span_slice(blob->points, low * size, size), layout->point_scope);
	return scope;
}

// Gives how many there are, innermost first, or 0 if one cannot be read.
static uint32_t read_scopes(struct jvm *jvm, const struct blob *blob, uint64_t scope, pc_symbol *symbols)
{
	uint32_t count = 0;
	while (scope && count < MOST_INLINED) {
		struct cursor record = cursor_at(blob->scopes, scope);
		scope = packed_number(jvm, &record);
		// Both count from 1. Index 0 is the method's entry.
		uint64_t row = packed_number(jvm, &record) - 1u, index = packed_number(jvm, &record);
		const struct method *method =
			method_at(jvm, field_of(blob->metadata, row * WORD_SIZE, WORD_SIZE), FACTS_NOW);
		if (record.failed || !method)
			return 0;
		symbols[count++] = method_symbol(jvm, method, index ? index - 1 : 0);
	}
	return scope ? 0 : count;
}

static const pc_location *add_methods(struct jvm *jvm, const struct blob *blob, uint64_t pc, uint64_t key)
{
	pc_symbol symbols[MOST_INLINED];
	pc_location location = {sizeof location, .symbols = symbols, .language = PC_LANGUAGE_JAVA};
	bool is_prologue = pc < blob->frame_complete;
	uint64_t scope = is_prologue ? 0 : scope_from(jvm, blob, pc);
	const struct method *method = scope ? NULL : method_at(jvm, blob->method, FACTS_NOW);
	if (method)
		symbols[location.symbol_count++] = method_symbol(jvm, method, is_prologue ? 0 : UINT64_MAX);
	else
		location.symbol_count = read_scopes(jvm, blob, scope, symbols);
	return location.symbol_count ? location_cache_add(&jvm->locations, key, &location) : NULL;
}

// One blob holds many routines, such as those that copy arrays. Their list is not exported.
static bool add_routine_name(const struct jvm *jvm, const struct blob *blob, uint64_t pc, struct buffer *name)
{
	const pc_runtime_process *process = jvm->process;
	struct {
		uint64_t next, group, name, start, end;
	} routine = {0};
	if (blob->kind == BLOB_ROUTINES)
		routine.next = target_word(process, process->find_symbol(process, "_ZN12StubCodeDesc5_listE", NULL));
	for (unsigned i = 0; i < MOST_STUBS && routine.next; i++) {
		if (!process->read(process, routine.next, &routine, sizeof routine))
			break;
		if (blob->code_start <= routine.start && routine.start <= pc && pc < routine.end &&
		    routine.end <= blob->code_end)
			return target_text(process, routine.name, LONGEST_NAME, name);
	}
	return false;
}

static const pc_location *add_stub(struct jvm *jvm, const struct blob *blob, uint64_t pc, uint64_t key)
{
	SCOPED(buffer) name = {0};
	buffer_add_text(&name, "[JVM stub: ");
	if (!add_routine_name(jvm, blob, pc, &name))
		buffer_add_text(&name, blob->name);
	buffer_add_char(&name, ']');
	pc_location location = {sizeof location, .symbols = &(pc_symbol){buffer_text(&name)}, .symbol_count = 1,
	                        .category = PC_CATEGORY_JIT};
	return location_cache_add(&jvm->locations, key, &location);
}

const pc_location *blob_location(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_leaf)
{
	uint64_t key = hash_mix(hash_mix(hash_mix(0, blob->fact.serial), pc), is_leaf);
	const pc_location *location = location_cache_find(&jvm->locations, key);
	if (location)
		return location;
	bool is_method = blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
	return is_method ? add_methods(jvm, blob, pc, key) : add_stub(jvm, blob, pc, key);
}
