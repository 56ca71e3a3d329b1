// A function's names are spread over a chain of entries: the inlined or concrete copy, the abstract
// function, and its declaration. Compilers give no linkage name to lambdas and other internal functions, or
// to any at a low level of debug information, so those are qualified by the scopes around the declaration.
#include "dwarf/die.h"

enum {
	MAX_ORIGINS = 16,
	MAX_SCOPES = 32,
};

struct declaration {
	struct function_name names;
	struct unit *unit;
	uint64_t offset;
	uint16_t tag;
};

static struct declaration find_declaration(struct unit *unit, uint64_t offset)
{
	struct declaration found = {.unit = unit, .offset = offset};
	struct die die;
	for (int i = 0; i < MAX_ORIGINS && die_read_at(unit, offset, &die); i++) {
		found = (struct declaration){found.names, unit, offset, die.abbrev.tag};
		if (!found.names.linkage_name)
			found.names.linkage_name = value_text(unit, die_field(&die, FIELD_LINKAGE_NAME));
		if (!found.names.name)
			found.names.name = value_text(unit, die_field(&die, FIELD_NAME));
		if (!found.names.line)
			found.names.line = (uint32_t)die_field(&die, FIELD_DECL_LINE).number;
		if (!value_reference(&unit, die_field(&die, FIELD_ORIGIN), &offset))
			break;
	}
	return found;
}

static const struct scope *enclosing_scope(struct unit *unit, uint64_t offset)
{
	unit_scan(unit);
	size_t after = 0;
	for (size_t end = unit->scopes.count; after < end;) {
		size_t middle = after + (end - after) / 2;
		if (unit->scopes.items[middle].start < offset)
			after = middle + 1;
		else
			end = middle;
	}
	uint32_t row = (uint32_t)after - 1;
	while (row != NO_ROW && unit->scopes.items[row].end <= offset)
		row = unit->scopes.items[row].parent;
	return row == NO_ROW ? NULL : &unit->scopes.items[row];
}

static const char *scope_name(const struct declaration *scope, const char *member)
{
	if (scope->names.name)
		return scope->names.name;
	if (scope->tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	return text_starts_with(member, "operator()") ? "{lambda}" : "{unnamed}";
}

static const char *qualified_name(struct arena *arena, struct declaration inner)
{
	const char *parts[MAX_SCOPES] = {inner.names.name};
	size_t count = 1;
	for (const struct scope *scope; count < MAX_SCOPES && (scope = enclosing_scope(inner.unit, inner.offset));
	     count++) {
		inner = find_declaration(inner.unit, scope->start);
		parts[count] = scope_name(&inner, parts[count - 1]);
	}
	if (count == 1)
		return parts[0];
	SCOPED(buffer) name = {0};
	while (count--) {
		buffer_add_text(&name, parts[count]);
		buffer_add_text(&name, count ? "::" : "");
	}
	return arena_text(arena, buffer_text(&name));
}

static bool is_mangled(const char *name)
{
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'D');
}

const struct function_name *function_name_of(struct unit *unit, uint32_t entry)
{
	// Every copy of a function shares the work, by going through its origin.
	uint64_t offset = entry;
	struct die die;
	if (die_read_at(unit, entry, &die) && die.abbrev.tag == DW_TAG_inlined_subroutine &&
	    !value_reference(&unit, die_field(&die, FIELD_ORIGIN), &offset))
		offset = entry;
	struct function_name *names = map_pointer(&unit->source->names, unit->offset + offset);
	if (names)
		return names;
	struct arena *arena = &unit->source->dwarf->arena;
	struct declaration declaration = find_declaration(unit, offset);
	names = arena_copy(arena, &declaration.names, sizeof *names);
	names->is_ada = declaration.unit->is_ada; // whose names hold their scopes already
	if (names->name && !is_mangled(names->linkage_name) && !declaration.unit->is_c && !names->is_ada)
		names->name = qualified_name(arena, declaration);
	return map_insert(&unit->source->names, unit->offset + offset)->pointer = names;
}
