// The names and lines of scripts. V8 counts lines only when it must, so we count them in the source.
#include "v8.h"

#include "base/text.h"

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ID = 64,
	LONGEST_SOURCE = 64 << 20,
	MOST_LINES = 1 << 20,
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
};

struct count {
	offsets starts;
	uint32_t position, previous;
};

static void count_lines(void *context, struct span piece, size_t width)
{
	struct count *count = context;
	for (size_t i = 0; i < piece.size && count->starts.count < MOST_LINES; i += width) {
		uint32_t character = width == 1 ? piece.data[i] : (uint32_t)field_of(piece, i, 2);
		count->position++;
		if (character == '\n' && count->previous == '\r')
			*vec_last(&count->starts) = count->position;
		else if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
		         character == PARAGRAPH_SEPARATOR)
			vec_push(&count->starts, count->position);
		count->previous = character;
	}
}

// The last entry is where the counting stopped.
static void read_lines(const struct v8 *v8, struct script *script, uint64_t object)
{
	struct count count = {0};
	uint64_t source = object_field(v8, object, SCRIPT_SOURCE);
	// If the source has moved meanwhile, something else may have been counted.
	if (string_visit(v8, source, LONGEST_SOURCE, count_lines, &count) &&
	    object_field(v8, object, SCRIPT_SOURCE) == source) {
		vec_push(&count.starts, count.position + 1);
		script->line_starts =
			fact_keep(&script->fact, count.starts.items, count.starts.count * sizeof(uint32_t));
	}
	vec_deinit(&count.starts);
}

const struct script *script_at(struct v8 *v8, uint64_t object)
{
	struct script *script = facts_find(&v8->facts, FACT_SCRIPT, object, FACTS_NOW);
	if (script || object_type(v8, object) != v8->layout.script_type)
		return script;
	script = facts_begin(&v8->facts, sizeof *script, object);
	script->fact.identity = object_field(v8, object, SCRIPT_ID);
	fact_witness_word(&script->fact, object - 1 + SCRIPT_ID, script->fact.identity);
	SCOPED(buffer) name = {0};
	if (string_read(v8, object_field(v8, object, SCRIPT_NAME), &name) && name.size) {
		const char *path = text_after(buffer_text(&name), "file://");
		script->file = fact_keep_text(&script->fact, path ? path : buffer_text(&name));
	}
	script->first_line = integer_of(object_field(v8, object, SCRIPT_LINE_OFFSET));
	read_lines(v8, script, object);
	facts_add(&v8->facts, FACT_SCRIPT, &script->fact);
	return script;
}

uint32_t script_line(const struct script *script, uint32_t position)
{
	size_t count = script->line_starts.size / sizeof position, low = 0, high = count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (field_of(script->line_starts, middle * sizeof position, sizeof position) <= position)
			low = middle + 1;
		else
			high = middle;
	}
	int64_t line = script->first_line + (int64_t)low + 1;
	return low < count && line > 0 ? (uint32_t)line : 0;
}
