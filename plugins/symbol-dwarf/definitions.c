#include "definitions.h"
#include "objfile/symbols.h"

// Most modules are asked for a name or two, which is not worth an index. A runtime's is asked for hundreds.
enum {
	SEARCHES_WITHOUT_INDEX = 8
};

struct definition {
	const char *name;
	uint64_t rel_addr;
	bool is_local;
};

struct search {
	const char *name;
	size_t length;
	struct definition best;
	bool is_ambiguous;
};

// A full symbol table spells the default version of `name` as name@@VERSION.
static size_t unversioned_length(const char *name)
{
	const char *version = name[0] == '?' ? NULL : strstr(name, "@@");
	return version ? (size_t)(version - name) : strlen(name);
}

static void consider(struct search *search, struct definition candidate)
{
	if (strncmp(candidate.name, search->name, search->length) != 0 ||
	    unversioned_length(candidate.name) != search->length)
		return;
	if (!search->best.name || (search->best.is_local && !candidate.is_local)) {
		search->best = candidate;
		search->is_ambiguous = false;
	} else if (search->best.is_local && candidate.rel_addr != search->best.rel_addr) {
		search->is_ambiguous = true;
	}
}

static struct definition definition_of(const struct objfile_symbol *symbol)
{
	return (struct definition){symbol->name, symbol->rel_addr, symbol->binding == OBJFILE_LOCAL};
}

static void consider_symbol(void *search, const struct objfile_symbol *symbol)
{
	consider(search, definition_of(symbol));
}

static void index_symbol(void *context, const struct objfile_symbol *symbol)
{
	struct definitions *definitions = context;
	row_index_add(&definitions->index, hash_bytes(0, symbol->name, unversioned_length(symbol->name)),
	              (uint32_t)definitions->all.count);
	vec_push(&definitions->all, definition_of(symbol));
}

static void visit_files(const struct module_files *files, objfile_symbol_fn *visit, void *context)
{
	struct objfile *sources[] = {files->binary, files->debug, files->mini_debug};
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i])
			objfile_definitions(sources[i], visit, context);
}

bool definitions_find(struct definitions *definitions, const struct module_files *files, const char *name,
                      uint64_t *rel_addr)
{
	struct search search = {name, strlen(name)};
	if (definitions->search_count < SEARCHES_WITHOUT_INDEX) {
		definitions->search_count++;
		visit_files(files, consider_symbol, &search);
	} else {
		if (!definitions->all.count)
			visit_files(files, index_symbol, definitions);
		struct row_search rows = row_index_search(&definitions->index, hash_bytes(0, name, search.length));
		for (uint32_t row; row_index_next(&definitions->index, &rows, &row);)
			consider(&search, definitions->all.items[row]);
	}
	if (!search.best.name || search.is_ambiguous)
		return false;
	*rel_addr = search.best.rel_addr;
	return true;
}

void definitions_deinit(struct definitions *definitions)
{
	vec_deinit(&definitions->all);
	row_index_deinit(&definitions->index);
}
