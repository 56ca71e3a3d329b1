#include "symbols.h"

#include "catalog/sized.h"
#include "os/system.h"

// A module's readers start again once they have answered this many times what one window needs.
enum {
	MOST_ANSWERS_FACTOR = 4,
	FEW_ANSWERS = 1024
};

struct answer {
	pc_location location;
	uint64_t asked_in; // a `period`
};

struct reader {
	struct instance *symbolizer;
	void *handle;
	bool was_tried;
};

struct module_symbols {
	VEC(struct reader) readers;
	struct map answers; // rel_addr to struct answer
	struct text_table texts;
	struct arena arena;
	const char *problem;
	// A period lasts from one trim to the next.
	uint64_t period;
	size_t asked_count;
	bool is_in_use;
};

static struct module_symbols *symbols_of(struct code *code, struct module *module)
{
	if (!module->symbols) {
		module->symbols = NEW(struct module_symbols);
		vec_each (symbolizer, roster_team(code->roster, PC_SYMBOLIZER))
			vec_push(&module->symbols->readers, (struct reader){*symbolizer});
	}
	module->symbols->is_in_use = true;
	return module->symbols;
}

// The symbolizer's table once it has the module open, or NULL.
static const pc_symbolizer *open_reader(struct reader *reader, struct module *module)
{
	struct instance *instance = reader->symbolizer;
	if (!reader->was_tried && instance_try_start(instance)) {
		pc_error error = {""};
		reader->handle = instance->call->symbolizer.open(instance->self, &module->about, &error);
		if (!reader->handle && error.message[0]) {
			log_line(instance->roster->log, PC_LOG_DETAIL, "%s: %s: %s", instance->section->name,
			         module->about.name, error.message);
			if (!module->symbols->problem)
				module->symbols->problem = arena_text(&module->symbols->arena, error.message);
		}
	}
	reader->was_tried = true;
	return reader->handle ? &instance->call->symbolizer : NULL;
}

const char *symbols_map_source(const struct code *code, const char *path, struct buffer *scratch)
{
	for (size_t i = 0; path && i < code->plan->source_map.count; i++) {
		const char *rule = code->plan->source_map.items[i];
		size_t length = (size_t)(strchr(rule + 1, '=') - rule);
		if (strncmp(path, rule, length) != 0 ||
		    (!strchr("/\\", path[length]) && !strchr("/\\", rule[length - 1])))
			continue;
		AUTO_FREE char *mapped = path_join(rule + length + 1, path + length + strspn(path + length, "/\\"));
		for (char *at = mapped; !strchr(rule + length, '\\') && (at = strchr(at, '\\'));)
			*at = '/';
		buffer_cut(scratch, 0);
		buffer_add_text(scratch, mapped);
		return buffer_text(scratch);
	}
	return path;
}

enum quality {
	KNOWS_NOTHING,
	KNOWS_BOUNDS,
	KNOWS_NAME,
	KNOWS_LINE
};

static enum quality quality_of(const pc_location *location)
{
	if (location->symbol_count && location->symbols)
		return location->symbols[0].line ? KNOWS_LINE : KNOWS_NAME;
	return location->function_size ? KNOWS_BOUNDS : KNOWS_NOTHING;
}

struct question {
	struct code *code;
	struct module_symbols *symbols;
	VEC(uint64_t) rel_addrs;
	struct buffer scratch;
};

static void take_answer(void *context, size_t index, const pc_location *given)
{
	struct question *question = context;
	struct module_symbols *symbols = question->symbols;
	if (index >= question->rel_addrs.count || !given)
		return;
	pc_location answer, *kept = map_pointer(&symbols->answers, question->rel_addrs.items[index]);
	SIZED_COPY(&answer, given);
	if (quality_of(&answer) <= quality_of(kept))
		return;
	if (answer.function_size) {
		kept->function_start = answer.function_start;
		kept->function_size = answer.function_size;
	}
	kept->symbol_count = answer.symbol_count = answer.symbols ? answer.symbol_count : 0;
	kept->language = text_table_intern(&symbols->texts, answer.language);
	pc_symbol *copies = arena_alloc(&symbols->arena, answer.symbol_count, sizeof *copies);
	for (size_t i = 0; i < answer.symbol_count; i++) {
		pc_symbol symbol = symbol_tidied(answer.symbols[i]);
		const char *file = symbols_map_source(question->code, symbol.file, &question->scratch);
		copies[i] = (pc_symbol){text_table_intern(&symbols->texts, symbol.name),
		                        text_table_intern(&symbols->texts, symbol.linkage_name),
		                        text_table_intern(&symbols->texts, file), symbol.line, symbol.function_line};
	}
	kept->symbols = copies;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void ask_readers(struct question *question, struct module *module)
{
	vec_sort(&question->rel_addrs, compare_addresses);
	vec_each (reader, &question->symbols->readers) {
		const pc_symbolizer *symbolizer = question->rel_addrs.count ? open_reader(reader, module) : NULL;
		if (!symbolizer)
			continue;
		symbolizer->lookup(reader->handle, question->rel_addrs.items, question->rel_addrs.count, take_answer,
		                   question);
		size_t open_count = 0;
		vec_each (rel_addr, &question->rel_addrs)
			if (quality_of(map_pointer(&question->symbols->answers, *rel_addr)) < KNOWS_LINE)
				question->rel_addrs.items[open_count++] = *rel_addr;
		question->rel_addrs.count = open_count;
	}
}

void symbols_lookup(struct code *code, struct module *module, const uint64_t *rel_addrs, size_t count,
                    pc_answer_fn *answer, void *context)
{
	LOCKED(&module->symbols_mutex);
	struct module_symbols *symbols = symbols_of(code, module);
	struct question question = {code, symbols};
	for (size_t i = 0; i < count; i++) {
		struct map_slot *slot = map_insert(&symbols->answers, rel_addrs[i]);
		if (!slot->pointer) {
			struct answer unknown = {
				{sizeof(pc_location), PC_LOCATION_HAS_ADDRESS, &module->about, rel_addrs[i]}, UINT64_MAX};
			slot->pointer = arena_copy(&symbols->arena, &unknown, sizeof unknown);
			vec_push(&question.rel_addrs, rel_addrs[i]);
		}
		struct answer *known = slot->pointer;
		symbols->asked_count += known->asked_in != symbols->period;
		known->asked_in = symbols->period;
	}
	if (!requests_interrupted())
		ask_readers(&question, module);
	else // a later step may ask again
		vec_each (rel_addr, &question.rel_addrs)
			map_remove(&symbols->answers, *rel_addr);
	vec_deinit(&question.rel_addrs);
	buffer_deinit(&question.scratch);
	for (size_t i = 0; answer && i < count; i++) {
		pc_location *known = map_pointer(&symbols->answers, rel_addrs[i]);
		answer(context, i,
		       known ? known
		             : &(pc_location){sizeof *known, PC_LOCATION_HAS_ADDRESS, &module->about, rel_addrs[i]});
	}
}

size_t symbols_read_code(struct code *code, struct module *module, uint64_t rel_addr, void *bytes,
                         size_t capacity)
{
	LOCKED(&module->symbols_mutex);
	struct module_symbols *symbols = symbols_of(code, module);
	vec_each (reader, &symbols->readers) {
		const pc_symbolizer *symbolizer = open_reader(reader, module);
		size_t count = symbolizer && symbolizer->read_code
		                   ? symbolizer->read_code(reader->handle, rel_addr, bytes, capacity)
		                   : 0;
		if (count)
			return MIN(count, capacity);
	}
	return 0;
}

bool symbols_place(struct code *code, struct module *module, uint64_t abs_addr, uint64_t time_ns,
                   pc_placement *placement)
{
	LOCKED(&module->symbols_mutex);
	struct module_symbols *symbols = symbols_of(code, module);
	pc_placement unknown = {.until_ns = UINT64_MAX};
	vec_each (reader, &symbols->readers) {
		const pc_symbolizer *symbolizer = open_reader(reader, module);
		if (!symbolizer || !symbolizer->place)
			continue;
		if (symbolizer->place(reader->handle, abs_addr, time_ns, placement))
			return true;
		unknown = (pc_placement){.from_ns = time_ns, .until_ns = time_ns + 1};
	}
	*placement = unknown;
	return false;
}

bool symbols_find(struct code *code, struct module *module, const char *name, uint64_t *rel_addr)
{
	LOCKED(&module->symbols_mutex);
	struct module_symbols *symbols = symbols_of(code, module);
	vec_each (reader, &symbols->readers) {
		const pc_symbolizer *symbolizer = open_reader(reader, module);
		if (symbolizer && symbolizer->find_symbol && symbolizer->find_symbol(reader->handle, name, rel_addr))
			return true;
	}
	return false;
}

char *symbols_problem(struct module *module)
{
	LOCKED(&module->symbols_mutex);
	return module->symbols ? text_copy(module->symbols->problem) : NULL;
}

static void symbols_close(struct module *module)
{
	struct module_symbols *symbols = module->symbols;
	vec_each (reader, &symbols->readers)
		if (reader->handle)
			reader->symbolizer->call->symbolizer.close(reader->handle);
	vec_deinit(&symbols->readers);
	map_deinit(&symbols->answers);
	text_table_deinit(&symbols->texts);
	arena_deinit(&symbols->arena);
	free(symbols);
	module->symbols = NULL;
}

static bool is_mostly_unused(const struct module_symbols *symbols)
{
	return !symbols->is_in_use ||
	       symbols->answers.count > MAX(symbols->asked_count * MOST_ANSWERS_FACTOR, FEW_ANSWERS);
}

static void trim_module(struct module *module, void *context)
{
	LOCKED(&module->symbols_mutex);
	struct module_symbols *symbols = module->symbols;
	// A window that is still open may hold addresses that only a JIT module's handle placed.
	if (symbols && module->about.kind != PC_MODULE_JIT && is_mostly_unused(symbols)) {
		symbols_close(module);
	} else if (symbols) {
		symbols->period++;
		symbols->asked_count = 0;
		symbols->is_in_use = false;
	}
	module_evict(module);
}

void symbols_trim(struct code *code)
{
	modules_visit(&code->modules, trim_module, NULL);
	system_trim_memory();
}

void code_init(struct code *code, const struct symbol_plan *plan, const struct roster *roster)
{
	*code = (struct code){.plan = plan, .roster = roster};
	modules_init(&code->modules, symbols_close);
	locations_init(&code->locations, &code->modules);
}

static void close_module(struct module *module, void *context)
{
	LOCKED(&module->symbols_mutex);
	if (module->symbols)
		symbols_close(module);
}

void code_close_symbols(struct code *code)
{
	modules_visit(&code->modules, close_module, NULL);
}

void code_deinit(struct code *code)
{
	locations_deinit(&code->locations);
	modules_deinit(&code->modules);
}
