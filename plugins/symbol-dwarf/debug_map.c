#include "debug_map.h"
#include "base/hash.h"
#include "dwarf/range_index.h"
#include "objfile/symbols.h"
#include "os/file.h"

enum {
	MAX_PADDING = 64
};

struct object {
	const char *path;
	uint64_t modified_s;
	bool is_sought;
	struct mapped_file mapping;
	struct objfile *file;
	struct dwarf *dwarf;
	struct text_table names;
	VEC(uint64_t) addresses; // of each name
};

struct mapped_function {
	const char *name;
	size_t object;
};

struct debug_map {
	struct objfile *file;
	struct dwarf_search search;
	VEC(struct object) objects;
	VEC(struct mapped_function) functions;
	struct range_index index;
	char *problem;
};

static void add_origin(void *context, const struct objfile_origin *origin)
{
	struct debug_map *map = context;
	if (!map->objects.count || vec_last(&map->objects)->path != origin->object_path)
		vec_push(&map->objects, (struct object){origin->object_path, origin->modified_s});
	uint64_t address = origin->rel_addr + objfile_identity(map->file)->image_base;
	range_index_add(&map->index, address, address + origin->size, (uint32_t)map->functions.count);
	vec_push(&map->functions, (struct mapped_function){origin->name, map->objects.count - 1});
}

struct debug_map *debug_map_open(struct objfile *file, struct dwarf_search search)
{
	struct debug_map map = {file, search};
	objfile_origins(file, add_origin, &map);
	range_index_sort(&map.index);
	return map.objects.count ? mem_copy(&map, sizeof map) : NULL;
}

void debug_map_close(struct debug_map *map)
{
	if (!map)
		return;
	vec_each (object, &map->objects) {
		dwarf_close(object->dwarf);
		objfile_close(object->file);
		mapped_file_deinit(&object->mapping);
		text_table_deinit(&object->names);
		vec_deinit(&object->addresses);
	}
	vec_deinit(&map->objects);
	vec_deinit(&map->functions);
	range_index_deinit(&map->index);
	free(map->problem);
	free(map);
}

struct object_search {
	struct object *object;
	const char *member, *arch;
};

// An object has no id. Like Apple's tools, this goes by the time that the linker noted, if it noted one.
// A copy elsewhere has lost its time.
static bool select_bytes(const struct object_search *search, const char *path, struct span *bytes,
                         pc_error *refusal)
{
	const struct object *object = search->object;
	*bytes = object->mapping.bytes;
	if (search->member)
		return archive_find_member(*bytes, search->member, object->modified_s, bytes) ||
		       fail(refusal, "it does not have the %s that was linked", search->member);
	return !object->modified_s || !text_equal(path, object->path) ||
	       object->mapping.info.modified_ns / NS_PER_SECOND == object->modified_s ||
	       fail(refusal, "it has changed since the module was linked");
}

static bool accept_object(void *context, const char *path, pc_error *refusal)
{
	struct object_search *search = context;
	struct object *object = search->object;
	struct span bytes;
	if (mapped_file_init(&object->mapping, path, refusal) && select_bytes(search, path, &bytes, refusal))
		object->file = objfile_open(bytes, search->arch, refusal);
	if (!object->file) {
		mapped_file_deinit(&object->mapping);
		object->mapping = (struct mapped_file){0};
	}
	return object->file;
}

static void add_address(void *context, const struct objfile_symbol *symbol)
{
	struct object *object = context;
	if (text_table_add(&object->names, symbol->name) == object->addresses.count)
		vec_push(&object->addresses, symbol->rel_addr + objfile_identity(object->file)->image_base);
}

static void report(struct debug_map *map, const struct object *object, const char *fault)
{
	if (!map->problem)
		map->problem =
			text_format("its object file %s %s; link it again, and run dsymutil on it", object->path, fault);
}

static bool open_object(struct debug_map *map, struct object *object)
{
	if (object->is_sought)
		return object->dwarf;
	object->is_sought = true;
	AUTO_FREE char *path = text_copy(object->path);
	struct object_search search = {object, .arch = objfile_identity(map->file)->arch};
	char *bracket = text_ends_with(path, ")") ? strrchr(path, '(') : NULL;
	if (bracket) {
		path[strlen(path) - 1] = '\0';
		*bracket = '\0';
		search.member = bracket + 1;
	}
	const pc_host *host = map->search.host;
	pc_file_query query = {sizeof query, PC_FILE_RELATED, map->search.module, path, objfile_path(map->file)};
	if (!host->locate(host, &query, accept_object, &search)) {
		report(map, object, "is missing or has changed");
		return false;
	}
	objfile_symbols(object->file, add_address, object);
	return (object->dwarf = dwarf_open(object->file, map->search));
}

bool debug_map_lookup(struct debug_map *map, uint64_t address, struct dwarf_place *place)
{
	const struct range *range = range_index_find(&map->index, address);
	if (!range)
		return false;
	const struct mapped_function *function = &map->functions.items[range->row];
	struct object *object = &map->objects.items[function->object];
	if (!open_object(map, object))
		return false;
	uint32_t row = text_table_add(&object->names, function->name);
	if (row >= object->addresses.count) {
		report(map, object, "has changed");
		return false;
	}
	uint64_t slide = range->start - object->addresses.items[row];
	bool is_found = dwarf_lookup(object->dwarf, address - slide, place);
	if (dwarf_problem(object->dwarf))
		report(map, object, "is damaged");
	if (!is_found)
		return false;
	// Where there is no time to go by, this is what shows that the function is the one that was linked.
	if (place->part_size && range->size - place->part_size > MAX_PADDING) {
		report(map, object, "has changed");
		return false;
	}
	place->part_start = place->entry = range->start;
	place->part_size = range->size;
	return true;
}

const char *debug_map_problem(const struct debug_map *map)
{
	return map->problem;
}

void debug_map_check(struct debug_map *map)
{
	vec_each (object, &map->objects)
		if (!map->problem)
			open_object(map, object);
}
