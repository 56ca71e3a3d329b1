#include "ruby.h"

#include "base/text.h"

enum {
	TYPE_CLASS = 2,
	TYPE_MODULE = 3,
	OBJECT_CLASS = 8,
	CLASS_EXTENT = 160,
	// Ruby 3.1 keeps a class's name in a table of hidden variables.
	CLASS_EXTENSION = 24,
	EXTENSION_VARIABLES = 8,
	TABLE_END = 40,
	TABLE_ENTRIES = 48,
	ENTRY_KEY = 8,
	ENTRY_VALUE = 16,
	ENTRY_SIZE = 24,
	MAX_ENTRIES = 16,
};

static uint64_t hidden_variable(struct ruby *ruby, uint64_t class, const char *wanted)
{
	const pc_runtime_process *process = ruby->process;
	uint64_t table =
		target_word(process, target_word(process, class + CLASS_EXTENSION) + EXTENSION_VARIABLES);
	uint64_t entry = target_word(process, table + TABLE_ENTRIES),
			 count = target_word(process, table + TABLE_END);
	for (uint64_t i = 0; i < MIN(count, MAX_ENTRIES); i++, entry += ENTRY_SIZE) {
		SCOPED(buffer) name = {0};
		if (ruby_read_id(ruby, target_word(process, entry + ENTRY_KEY), &name) &&
		    text_equal(name.data, wanted))
			return target_word(process, entry + ENTRY_VALUE);
	}
	return 0;
}

static bool read_path(struct ruby *ruby, uint64_t class, struct buffer *out)
{
	const struct ruby_layout *layout = ruby->layout;
	if (layout->is_oldest)
		return ruby_read_text(ruby, hidden_variable(ruby, class, "__classpath__"), out);
	return layout->class_path &&
	       ruby_read_text(ruby, target_word(ruby->process, class + layout->class_path), out);
}

// The class or module whose own methods `singleton` holds, or 0. The two point at each other.
static uint64_t attached_class(struct ruby *ruby, uint64_t singleton)
{
	if (ruby->layout->is_oldest)
		return hidden_variable(ruby, singleton, "__attached__");
	struct record fields, other;
	record_read_now(&fields, ruby->process, singleton, (struct extent){0, CLASS_EXTENT});
	for (uint64_t at = OBJECT_CLASS + 8; at < fields.extent.end; at += 8) {
		uint64_t object = record_word(&fields, at);
		if (record_read_now(&other, ruby->process, object, EXTENT_AROUND(0, OBJECT_CLASS)) &&
		    record_word(&other, OBJECT_CLASS) == singleton)
			return object;
	}
	return 0;
}

static bool is_class(const struct ruby *ruby, uint64_t object)
{
	uint64_t type = target_word(ruby->process, object) & TYPE_MASK;
	return type == TYPE_CLASS || type == TYPE_MODULE;
}

void ruby_read_owner(struct ruby *ruby, uint64_t owner, struct buffer *out)
{
	// Functions at a script's top level are methods of Object, though nobody thinks of them so.
	if (!is_class(ruby, owner) || owner == target_word(ruby->process, ruby->object_class))
		return;
	if (read_path(ruby, owner, out)) {
		buffer_add_char(out, '#');
		return;
	}
	uint64_t attached = attached_class(ruby, owner);
	if (is_class(ruby, attached) && read_path(ruby, attached, out))
		buffer_add_char(out, '.');
}
