#include "locations.h"

#include "sized.h"
#include <profcore/profile.h>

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

void locations_deinit(struct locations *locations)
{
	vec_each (location, &locations->all)
		module_release(module_of((*location)->module));
	vec_deinit(&locations->all);
	row_index_deinit(&locations->index);
	text_table_deinit(&locations->texts);
	arena_deinit(&locations->arena);
	mutex_deinit(&locations->mutex);
}

static pc_symbol tidied(pc_symbol symbol)
{
	symbol.name = symbol.name && *symbol.name ? symbol.name : "[unknown]";
	symbol.linkage_name = symbol.linkage_name && *symbol.linkage_name ? symbol.linkage_name : NULL;
	symbol.file = symbol.file && *symbol.file ? symbol.file : NULL;
	return symbol;
}

pc_symbol *symbols_copy(const pc_location *location, struct text_table *texts, struct arena *arena)
{
	pc_symbol *copies = arena_alloc(arena, location->symbol_count, sizeof *copies);
	for (size_t i = 0; i < location->symbol_count; i++) {
		pc_symbol symbol = tidied(location->symbols[i]);
		copies[i] =
			(pc_symbol){text_table_intern(texts, symbol.name), text_table_intern(texts, symbol.linkage_name),
		                text_table_intern(texts, symbol.file), symbol.line, symbol.function_line};
	}
	return copies;
}

static uint64_t hash_location(const pc_location *location)
{
	uint64_t hash = hash_mix(hash_mix(location->category, (uintptr_t)location->module), location->rel_addr);
	for (size_t i = 0; i < location->symbol_count; i++) {
		pc_symbol symbol = tidied(location->symbols[i]);
		hash = hash_text(hash_text(hash_mix(hash, symbol.line), symbol.name), symbol.file);
	}
	return hash;
}

static bool is_same(const pc_location *kept, const pc_location *other)
{
	if (kept->flags != other->flags || kept->module != other->module || kept->rel_addr != other->rel_addr ||
	    kept->function_start != other->function_start || kept->function_size != other->function_size ||
	    kept->category != other->category || kept->symbol_count != other->symbol_count)
		return false;
	for (size_t i = 0; i < kept->symbol_count; i++) {
		pc_symbol a = kept->symbols[i], b = tidied(other->symbols[i]);
		if (a.line != b.line || a.function_line != b.function_line || !text_equal(a.name, b.name) ||
		    !text_equal(a.linkage_name, b.linkage_name) || !text_equal(a.file, b.file))
			return false;
	}
	return true;
}

static const pc_location *find_or_add(struct locations *locations, pc_location *wanted)
{
	uint64_t hash = hash_location(wanted);
	LOCKED(&locations->mutex);
	struct row_search search = row_index_search(&locations->index, hash);
	for (uint32_t row; row_index_next(&locations->index, &search, &row);)
		if (is_same(locations->all.items[row], wanted))
			return locations->all.items[row];
	module_hold(module_of(wanted->module));
	wanted->symbols = symbols_copy(wanted, &locations->texts, &locations->arena);
	row_index_add(&locations->index, hash, (uint32_t)locations->all.count);
	vec_push(&locations->all, arena_copy(&locations->arena, wanted, sizeof *wanted));
	return *vec_last(&locations->all);
}

const pc_location *locations_intern(struct locations *locations, const pc_location *location)
{
	pc_location wanted;
	SIZED_COPY(&wanted, location);
	wanted.flags &= PC_LOCATION_HAS_ADDRESS;
	wanted.rel_addr = wanted.flags ? wanted.rel_addr : 0;
	wanted.symbol_count = wanted.symbols ? wanted.symbol_count : 0;
	wanted.category = MIN(wanted.category, PC_CATEGORY_OTHER);
	struct module *module = wanted.module ? modules_intern(locations->modules, wanted.module) : NULL;
	wanted.module = module ? &module->about : NULL;
	const pc_location *kept = find_or_add(locations, &wanted);
	module_release(module);
	return kept;
}

struct module *locations_keep_module(struct locations *locations, const pc_module *about)
{
	if (!about->id)
		locations_intern(locations, &(pc_location){sizeof(pc_location), .module = about});
	return modules_intern(locations->modules, about);
}
