// The system keeps 15 bytes of a thread's name, and the main thread's is "java". The whole is in a Java
// object.
#include "jvm.h"

#include "base/text.h"

#define NAME_LIFETIME_NS NS_PER_SECOND

enum {
	MOST_FLAGS = 4096,
	MOST_THREADS = 4096,
	LONGEST_NAME = 256,
	LARGEST_FIELD_LIST = 4096,
	TABLE_ENTRY_SIZE = 12,
	// A field in the stream has a number more for each of these: its first value, generic type and group.
	FIELD_FLAGS_WITH_NUMBERS = 1 << 0 | 1 << 2 | 1 << 4,
};

static bool is_named(const struct jvm *jvm, uint64_t pool, uint64_t index, const char *wanted)
{
	SCOPED(buffer) name = {0};
	return pool_text(jvm, pool, index, &name) && text_equal(buffer_text(&name), wanted);
}

// Until Java 20: six 16-bit numbers for each field.
static uint64_t find_in_table(const struct jvm *jvm, uint64_t pool, struct span table, const char *name)
{
	for (size_t at = 0; at + TABLE_ENTRY_SIZE <= table.size; at += TABLE_ENTRY_SIZE)
		if (is_named(jvm, pool, field_of(table, at + 2, 2), name))
			return field_of(table, at + 8, 4) >> 2;
	return 0;
}

static uint64_t find_in_stream(const struct jvm *jvm, uint64_t pool, struct span bytes, const char *name)
{
	struct cursor stream = cursor_of(bytes);
	uint32_t count = packed_number(jvm, &stream);
	packed_number(jvm, &stream); // how many more the JVM added
	for (; count && !stream.failed; count--) {
		uint32_t index = packed_number(jvm, &stream);
		packed_number(jvm, &stream); // its type
		uint32_t offset = packed_number(jvm, &stream);
		packed_number(jvm, &stream); // its access
		for (uint32_t more = packed_number(jvm, &stream) & FIELD_FLAGS_WITH_NUMBERS; more; more &= more - 1)
			packed_number(jvm, &stream);
		if (is_named(jvm, pool, index, name))
			return offset;
	}
	return 0;
}

// The offset of a Java field in its objects, or 0.
static uint64_t find_field(const struct jvm *jvm, struct field known_class, const char *name)
{
	const pc_runtime_process *process = jvm->process;
	const struct layout *layout = &jvm->layout;
	bool is_table = layout->class_field_table.size;
	uint64_t class = field_read(process, 0, known_class),
			 pool = field_read(process, class, layout->class_pool);
	uint64_t list =
		field_read(process, class, is_table ? layout->class_field_table : layout->class_field_stream);
	SCOPED(buffer) fields = {0};
	target_bytes(process, list + 4, target_number(process, list, 4) << is_table, LARGEST_FIELD_LIST, &fields);
	return (is_table ? find_in_table : find_in_stream)(jvm, pool, buffer_span(&fields), name);
}

static bool flag_is_set(const struct jvm *jvm, const char *wanted)
{
	const pc_runtime_process *process = jvm->process;
	const struct layout *layout = &jvm->layout;
	uint64_t flag = field_read(process, 0, layout->flags), count = field_read(process, 0, layout->flag_count);
	for (uint64_t i = 0; i < count && i < MOST_FLAGS; i++, flag += layout->flag.offset) {
		SCOPED(buffer) name = {0};
		target_text(process, field_read(process, flag, layout->flag_name), LONGEST_NAME, &name);
		if (text_equal(buffer_text(&name), wanted))
			return target_number(process, field_read(process, flag, layout->flag_value), 1);
	}
	return false;
}

static struct name_fields find_name_fields(const struct jvm *jvm)
{
	const struct layout *layout = &jvm->layout;
	struct name_fields fields = {true, .has_short_references = flag_is_set(jvm, "UseCompressedOops"),
	                             .thread_name = find_field(jvm, layout->thread_class, "name"),
	                             .string_bytes = find_field(jvm, layout->string_class, "value"),
	                             .string_coder = find_field(jvm, layout->string_class, "coder")};
	// An array's length is where other objects have their first field.
	fields.array_length = MIN(fields.string_bytes, find_field(jvm, layout->string_class, "hash"));
	fields.array_bytes = jvm->version >= 23 ? fields.array_length + 4 : ALIGN_UP(fields.array_length + 4, 8);
	// ZGC's references are not addresses.
	fields.is_known = fields.thread_name && fields.string_coder && fields.array_length &&
	                  (fields.has_short_references || !flag_is_set(jvm, "UseZGC"));
	return fields;
}

static uint64_t follow_reference(const struct jvm *jvm, uint64_t abs_addr)
{
	const pc_runtime_process *process = jvm->process;
	if (!jvm->name_fields.has_short_references)
		return target_word(process, abs_addr);
	unsigned shift = field_read(process, 0, jvm->layout.reference_shift) % 32;
	return field_read(process, 0, jvm->layout.reference_base) +
	       (target_number(process, abs_addr, 4) << shift);
}

static bool read_name(const struct jvm *jvm, uint64_t thread, struct buffer *name)
{
	const pc_runtime_process *process = jvm->process;
	const struct name_fields *fields = &jvm->name_fields;
	uint64_t object = field_read(process, thread, jvm->layout.thread_object);
	if (jvm->layout.object_handle.size)
		object = field_read(process, object, jvm->layout.object_handle);
	uint64_t string = follow_reference(jvm, object + fields->thread_name);
	uint64_t array = follow_reference(jvm, string + fields->string_bytes);
	uint64_t is_utf16 = target_number(process, string + fields->string_coder, 1);
	SCOPED(buffer) bytes = {0};
	if (!object || is_utf16 > 1 ||
	    !target_bytes(process, array + fields->array_bytes,
	                  target_number(process, array + fields->array_length, 4), LONGEST_NAME, &bytes))
		return false;
	if (is_utf16)
		text_add_utf16(name, buffer_span(&bytes), false);
	for (size_t i = 0; !is_utf16 && i < bytes.size; i++)
		utf8_add(name, (uint8_t)bytes.data[i]);
	return *buffer_text(name);
}

void thread_name(struct jvm *jvm, const pc_walk *walk, uint64_t call_stub_fp)
{
	if (jvm->named_threads.count >= MOST_THREADS)
		map_deinit(&jvm->named_threads);
	struct map_slot *due = map_insert(&jvm->named_threads, walk->tid);
	if (jvm->sample_ns < due->number)
		return;
	// The stub is given a JavaCallWrapper, which lies on the stack and begins with its thread.
	uint64_t wrapper =
		sampled_word(jvm->process, call_stub_fp + jvm->layout.call_wrapper_slot.offset * WORD_SIZE);
	uint64_t thread = sampled_word(jvm->process, wrapper);
	if (!jvm->name_fields.was_sought)
		jvm->name_fields = find_name_fields(jvm);
	// The collector may move the objects as they are read, so two readings must agree.
	SCOPED(buffer) name = {0};
	SCOPED(buffer) again = {0};
	due->number = jvm->sample_ns + NAME_LIFETIME_NS;
	if (thread && jvm->name_fields.is_known && read_name(jvm, thread, &name) &&
	    read_name(jvm, thread, &again) && text_equal(name.data, again.data))
		jvm->process->name_thread(jvm->process, name.data);
}
