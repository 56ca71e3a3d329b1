// The names of functions.
#include "v8.h"

#include "base/text.h"

enum {
	SCOPE_TO_SCRIPT = 16, // in a SharedFunctionInfo
	DEBUG_SCRIPT = 24,
	WRAPPED_OBJECT = 8,
};

// A ScopeInfo has these words, then its variables' names and details, then the parts that its flags call for.
enum {
	SCOPE_FLAGS = 0,
	SCOPE_VARIABLE_COUNT = 2,
	SCOPE_START = 3, // unless the variables begin here
	FEWEST_NAMES_IN_A_TABLE = 75,
	HAS_OWN_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
};

static uint64_t scope_word(const struct v8 *v8, uint64_t scope, uint64_t index)
{
	return object_field(v8, scope, (1 + index) * WORD_SIZE);
}

// An anonymous function may have been given the name of what it was assigned to.
static bool read_scope(const struct v8 *v8, uint64_t scope, struct buffer *name, uint32_t *start)
{
	uint64_t flags = scope_word(v8, scope, SCOPE_FLAGS);
	uint64_t count = (uint32_t)integer_of(scope_word(v8, scope, SCOPE_VARIABLE_COUNT));
	uint64_t index = v8->layout.scope_locals + (count < FEWEST_NAMES_IN_A_TABLE ? count : 1) + count;
	if (is_integer(flags))
		flags >>= 32;
	// Only the top level of a script has no room for one.
	if (!(flags & HAS_INFERRED_NAME))
		return true;
	uint64_t names[] = {flags & HAS_OWN_NAME ? scope_word(v8, scope, index) : 0, 0};
	index += flags & HAS_OWN_NAME ? 2 : 0;
	names[1] = scope_word(v8, scope, index);
	for (size_t i = 0; i < COUNT_OF(names) && !name->size; i++)
		if (object_type(v8, names[i]) < FIRST_TYPE_AFTER_STRINGS && !string_read(v8, names[i], name))
			return false;
	uint64_t position =
		scope_word(v8, scope, v8->layout.scope_locals > SCOPE_START ? SCOPE_START : index + 1);
	*start = (uint32_t)integer_of(position);
	return is_integer(position);
}

static uint64_t script_of(const struct v8 *v8, uint64_t shared)
{
	uint64_t script = object_field(v8, shared, v8->layout.shared_scope + SCOPE_TO_SCRIPT);
	return object_type(v8, script) == v8->layout.debug_type ? object_field(v8, script, DEBUG_SCRIPT) : script;
}

static void witness_field(const struct v8 *v8, struct fact *fact, uint64_t offset)
{
	fact_witness_word(fact, fact->abs_addr - 1 + offset, object_field(v8, fact->abs_addr, offset));
}

static const struct function *read_function(struct v8 *v8, uint64_t shared)
{
	struct function *function = facts_begin(&v8->facts, sizeof *function, shared);
	witness_field(v8, &function->fact, v8->layout.shared_scope);
	witness_field(v8, &function->fact, v8->layout.shared_scope + SCOPE_TO_SCRIPT);
	uint64_t scope = object_field(v8, shared, v8->layout.shared_scope);
	const struct script *script = script_at(v8, function->script = script_of(v8, shared));
	SCOPED(buffer) own_name = {0};
	uint32_t start = 0;
	if (!script || object_type(v8, scope) != v8->layout.scope_type ||
	    !read_scope(v8, scope, &own_name, &start))
		return NULL;
	fact_depend_on(&function->fact, &script->fact);
	uint32_t line = script_line(script, start);
	AUTO_FREE char *name =
		own_name.size
			? text_format("JS:%s", buffer_text(&own_name))
			: text_format("JS:(anonymous) %s:%u", script->file ? text_file_name(script->file) : "", line);
	function->symbol =
		(pc_symbol){fact_keep_text(&function->fact, name),
	                .file = fact_keep_text(&function->fact, script->file), .function_line = line};
	function->fact.identity = hash_text(hash_mix(hash_mix(0, script->fact.identity), start), name);
	facts_add(&v8->facts, FACT_FUNCTION, &function->fact);
	return function;
}

const struct function *function_at(struct v8 *v8, uint64_t shared)
{
	const struct function *function = facts_find(&v8->facts, FACT_FUNCTION, shared, FACTS_NOW);
	if (function)
		return function;
	if (object_type(v8, shared) == v8->layout.shared_wrapper_type)
		shared = object_field(v8, shared, WRAPPED_OBJECT);
	return object_type(v8, shared) == v8->layout.shared_type ? read_function(v8, shared) : NULL;
}

// The closure's own type is not asked for, since one that has just been moved has none.
const struct function *function_of_closure(struct v8 *v8, uint64_t closure)
{
	return function_at(v8, object_field(v8, closure, v8->layout.closure_shared));
}

// A function of a script has a scope from when it is compiled. So the way into WebAssembly counts as a
// builtin.
bool closure_is_builtin(const struct v8 *v8, uint64_t closure)
{
	uint64_t shared = object_field(v8, closure, v8->layout.closure_shared);
	return object_type(v8, shared) == v8->layout.shared_type &&
	       object_type(v8, object_field(v8, shared, v8->layout.shared_scope)) != v8->layout.scope_type;
}

pc_symbol symbol_keep(pc_symbol symbol, struct fact *owner)
{
	symbol.name = fact_keep_text(owner, symbol.name);
	symbol.file = fact_keep_text(owner, symbol.file);
	return symbol;
}
