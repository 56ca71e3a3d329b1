#include "locations.h"

#include "catalog/sized.h"
#include <profcore/profile.h>

// One allocation: the texts follow the symbols.
struct location {
	pc_location about;
	struct locations *registry;
	struct location *same_hash;
	uint64_t hash;
	size_t holders;
	bool is_lasting;
	pc_symbol symbols[];
};

static const pc_location *intern_label(struct locations *locations, const char *name)
{
	pc_location label = {sizeof label, .symbols = &(pc_symbol){name}, .symbol_count = 1,
	                     .category = PC_CATEGORY_OTHER};
	return locations_intern(locations, &label);
}

void locations_init(struct locations *locations, struct modules *modules)
{
	*locations = (struct locations){.modules = modules};
	mutex_init(&locations->mutex);
	locations->truncated = intern_label(locations, PC_TRUNCATED);
	locations->no_stack = intern_label(locations, "[no stack]");
}

static void destroy(struct location *location)
{
	module_release(module_of(location->about.module));
	free(location);
}

void locations_deinit(struct locations *locations)
{
	map_each (slot, &locations->by_hash) {
		for (struct location *location = slot->pointer, *next; location; location = next) {
			next = location->same_hash;
			destroy(location);
		}
	}
	map_deinit(&locations->by_hash);
	arena_deinit(&locations->stacks);
	mutex_deinit(&locations->mutex);
}

pc_symbol symbol_tidied(pc_symbol symbol)
{
	symbol.name = symbol.name && *symbol.name ? symbol.name : "[unknown]";
	symbol.linkage_name = symbol.linkage_name && *symbol.linkage_name ? symbol.linkage_name : NULL;
	symbol.file = symbol.file && *symbol.file ? symbol.file : NULL;
	return symbol;
}

static uint64_t hash_location(const pc_location *location)
{
	uint64_t hash = hash_mix(hash_mix(location->category, (uintptr_t)location->module), location->rel_addr);
	for (size_t i = 0; i < location->symbol_count; i++) {
		pc_symbol symbol = symbol_tidied(location->symbols[i]);
		hash = hash_text(hash_text(hash_mix(hash, symbol.line), symbol.name), symbol.file);
	}
	return hash;
}

static bool is_same(const pc_location *kept, const pc_location *other)
{
	if (kept->flags != other->flags || kept->module != other->module || kept->rel_addr != other->rel_addr ||
	    kept->function_start != other->function_start || kept->function_size != other->function_size ||
	    kept->category != other->category || kept->symbol_count != other->symbol_count ||
	    !text_equal(kept->language, other->language))
		return false;
	for (size_t i = 0; i < kept->symbol_count; i++) {
		pc_symbol a = kept->symbols[i], b = symbol_tidied(other->symbols[i]);
		if (a.line != b.line || a.function_line != b.function_line || !text_equal(a.name, b.name) ||
		    !text_equal(a.linkage_name, b.linkage_name) || !text_equal(a.file, b.file))
			return false;
	}
	return true;
}

static size_t size_of_text(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static const char *copy_text(char **room, const char *text)
{
	const char *copy = text ? memcpy(*room, text, size_of_text(text)) : NULL;
	*room += size_of_text(text);
	return copy;
}

static struct location *copy_location(const pc_location *about)
{
	size_t size = sizeof(struct location) + size_of_text(about->language);
	for (size_t i = 0; i < about->symbol_count; i++) {
		pc_symbol symbol = symbol_tidied(about->symbols[i]);
		size += sizeof symbol + size_of_text(symbol.name) + size_of_text(symbol.linkage_name) +
		        size_of_text(symbol.file);
	}
	struct location *location = mem_alloc(1, size);
	char *room = (char *)(location->symbols + about->symbol_count);
	location->about = *about;
	location->about.symbols = location->symbols;
	location->about.language = copy_text(&room, about->language);
	for (size_t i = 0; i < about->symbol_count; i++) {
		pc_symbol *symbol = &location->symbols[i];
		*symbol = symbol_tidied(about->symbols[i]);
		symbol->name = copy_text(&room, symbol->name);
		symbol->linkage_name = copy_text(&room, symbol->linkage_name);
		symbol->file = copy_text(&room, symbol->file);
	}
	module_hold(module_of(about->module));
	return location;
}

static const pc_location *find_or_add(struct locations *locations, const pc_location *wanted, bool is_lasting)
{
	uint64_t hash = hash_location(wanted);
	LOCKED(&locations->mutex);
	struct map_slot *chain = map_insert(&locations->by_hash, hash);
	struct location *location = chain->pointer;
	while (location && !is_same(&location->about, wanted))
		location = location->same_hash;
	if (!location) {
		location = copy_location(wanted);
		location->about.id = ++locations->last_id;
		location->registry = locations;
		location->hash = hash;
		location->same_hash = chain->pointer;
		chain->pointer = location;
	}
	location->is_lasting |= is_lasting || locations->keeps_all;
	location->holders += !is_lasting;
	return &location->about;
}

static const pc_location *take(struct locations *locations, const pc_location *description, bool is_lasting)
{
	pc_location wanted;
	SIZED_COPY(&wanted, description);
	wanted.flags &= PC_LOCATION_HAS_ADDRESS;
	wanted.rel_addr = wanted.flags ? wanted.rel_addr : 0;
	wanted.symbol_count = wanted.symbols ? wanted.symbol_count : 0;
	wanted.category = MIN(wanted.category, PC_CATEGORY_OTHER);
	wanted.language = wanted.language && *wanted.language ? wanted.language : NULL;
	struct module *module = wanted.module ? modules_intern(locations->modules, wanted.module) : NULL;
	wanted.module = module ? &module->about : NULL;
	const pc_location *kept = find_or_add(locations, &wanted, is_lasting);
	module_release(module);
	return kept;
}

const pc_location *locations_intern(struct locations *locations, const pc_location *description)
{
	return take(locations, description, true);
}

const pc_location *locations_hold(struct locations *locations, const pc_location *description)
{
	return take(locations, description, false);
}

const pc_stack *locations_add_stack(struct locations *locations, const pc_stack *caller,
                                    const pc_location *location)
{
	pc_stack stack = {caller, location, caller ? caller->depth + 1 : 1};
	LOCKED(&locations->mutex);
	return location && stack.depth < PC_MAX_FRAMES ? arena_copy(&locations->stacks, &stack, sizeof stack)
	                                               : NULL;
}

struct module *locations_keep_module(struct locations *locations, const pc_module *about)
{
	if (!about->id)
		locations_intern(locations, &(pc_location){sizeof(pc_location), .module = about});
	return modules_intern(locations->modules, about);
}

void location_hold(const pc_location *about)
{
	struct location *location = (struct location *)about;
	if (location) {
		LOCKED(&location->registry->mutex);
		location->holders++;
	}
}

// Whether the caller was the last holder, and the location can no longer be found.
static bool let_go(struct location *location)
{
	struct locations *locations = location->registry;
	LOCKED(&locations->mutex);
	if (--location->holders || location->is_lasting)
		return false;
	struct map_slot *chain = map_find(&locations->by_hash, location->hash);
	struct location *first = chain->pointer, **link = &first;
	while (*link != location)
		link = &(*link)->same_hash;
	*link = location->same_hash;
	chain->pointer = first;
	if (!first)
		map_remove(&locations->by_hash, location->hash);
	return true;
}

void location_release(const pc_location *about)
{
	if (about && let_go((struct location *)about))
		destroy((struct location *)about);
}
