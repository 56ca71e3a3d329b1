#include "calltree/functions.h"

#include "base/text.h"

enum {
	NARROW_WIDTH = 50
};

static const char *module_name(const struct function *function)
{
	return function->module ? function->module->name : NULL;
}

static uint32_t add_function(struct functions *functions, struct row_index *index, struct function function)
{
	uint64_t hash = hash_text(hash_text(0, function.name), module_name(&function));
	struct row_search search = row_index_search(index, hash);
	for (uint32_t row; row_index_next(index, &search, &row);) {
		const struct function *known = &functions->items[row];
		// Scripts share a module, or have none, so there only the file tells two functions apart.
		if (text_equal(known->name, function.name) &&
		    text_equal(module_name(known), module_name(&function)) &&
		    (!function.language || text_equal(known->file, function.file)))
			return row;
	}
	row_index_add(index, hash, (uint32_t)functions->count);
	vec_push(functions, function);
	return (uint32_t)functions->count - 1;
}

static struct function function_at(const pc_profile *profile, uint32_t frame_row, uint32_t function_row)
{
	const pc_frame_row *frame = &profile->frames[frame_row];
	const pc_function_row *row = &profile->functions[function_row];
	bool is_unnamed = frame->flags & PC_FRAME_UNNAMED;
	if (is_unnamed && frame->category == PC_CATEGORY_JIT)
		return (struct function){"[generated code without names]", .category = PC_CATEGORY_JIT,
		                         .is_unnamed = true};
	return (struct function){row->name,       row->module == PC_NO_ROW ? NULL : profile->modules[row->module],
	                         row->file,       pc_frame_language(profile, frame_row),
	                         frame->category, is_unnamed};
}

void functions_init(struct functions *functions, const pc_profile *profile)
{
	*functions = (struct functions){profile, .of_line = NEW_ARRAY(uint32_t, profile->line_count)};
	SCOPED(row_index) index = {0};
	AUTO_FREE uint32_t *known = NEW_ARRAY(uint32_t, profile->function_count); // plus one
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const pc_frame_row *frame = &profile->frames[i];
		for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count; line++) {
			uint32_t row = profile->lines[line].function;
			if (!known[row])
				known[row] = add_function(functions, &index, function_at(profile, i, row)) + 1;
			functions->of_line[line] = known[row] - 1;
		}
	}
}

void functions_deinit(struct functions *functions)
{
	vec_deinit(functions);
	free(functions->of_line);
}

bool stack_walk_next(struct stack_walk *walk)
{
	const pc_profile *profile = walk->functions->profile;
	if (walk->line == walk->first_line) {
		if (walk->next_stack == PC_NO_ROW)
			return false;
		pc_stack_row stack = profile->stacks[walk->next_stack];
		walk->next_stack = stack.parent;
		walk->first_line = profile->frames[stack.frame].first_line;
		walk->line = walk->first_line + profile->frames[stack.frame].line_count;
	}
	walk->function = walk->functions->of_line[--walk->line];
	return true;
}

const char *language_label(const char *language)
{
	static const char *const labels[][2] = {
		{PC_LANGUAGE_PYTHON, "Python"}, {PC_LANGUAGE_JAVA, "JVM"}, {PC_LANGUAGE_JAVASCRIPT, "JavaScript"},
		{PC_LANGUAGE_RUBY, "Ruby"},     {PC_LANGUAGE_PHP, "PHP"},  {PC_LANGUAGE_PERL, "Perl"},
	};
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (text_equal(language, labels[i][0]))
			return labels[i][1];
	return language;
}

const char *function_origin(const struct function *function)
{
	if (function->language)
		return language_label(function->language);
	const char *module = module_name(function), *rest = module ? text_after(function->name, module) : "";
	if (rest && (!*rest || *rest == '+'))
		return NULL;
	return text_starts_with(module, "[kernel") ? "kernel" : module;
}

void text_add_shortened(struct buffer *out, const char *text, size_t width)
{
	size_t start = out->size;
	text_add_printable(out, text);
	if (out->size - start <= width)
		return;
	size_t end = start + width - 3;
	while ((out->data[end] & 0xc0) == 0x80)
		end--;
	buffer_cut(out, end);
	buffer_add_text(out, "...");
}

void function_add_label(struct buffer *out, const struct function *function, size_t width)
{
	const char *origin = function_origin(function);
	SCOPED(buffer) ending = {0};
	if (origin) {
		buffer_add_text(&ending, "  (");
		text_add_shortened(&ending, origin, width / 3);
		buffer_add_char(&ending, ')');
	}
	// Where room is short, the name matters more.
	if (strlen(function->name) + ending.size > width && width < NARROW_WIDTH)
		buffer_cut(&ending, 0);
	text_add_shortened(out, function->name, width - ending.size);
	buffer_add(out, ending.data, ending.size);
}
