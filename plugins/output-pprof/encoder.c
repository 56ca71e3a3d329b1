#include "encoder.h"

#include "base/hash.h"
#include "base/text.h"
#include "objfile/objfile.h"
#include "pprof/schema.h"

enum {
	PAGE_BYTES = 4096,
	MAX_VARINT_SIZE = 10,
	FLUSH_SIZE = 64 * 1024
};

// Numbers rows of the profile 1, 2, 3... as they are first used.
struct numbering {
	uint32_t *ids;
	VEC(uint32_t) rows;
};

// The sampled part of a module.
struct mapping {
	uint32_t id;
	bool is_used;
	uint64_t lowest, highest; // rel_addrs
};

struct encoder {
	const pc_host *host;
	const pc_profile *profile;
	pc_writer *writer;
	bool has_thread_labels;
	struct text_table strings;
	struct numbering locations, functions;
	struct mapping *mappings;
	struct buffer out, message, part;
};

static uint32_t id_of(struct numbering *numbering, uint32_t row)
{
	if (!numbering->ids[row]) {
		vec_push(&numbering->rows, row);
		numbering->ids[row] = (uint32_t)numbering->rows.count;
	}
	return numbering->ids[row];
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static void add_head(struct buffer *out, unsigned field, enum wire_type type, uint64_t value)
{
	uint8_t bytes[2 * MAX_VARINT_SIZE];
	buffer_add(out, bytes, (size_t)(put_varint(put_varint(bytes, field << 3 | type), value) - bytes));
}

static void add_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (value)
		add_head(out, field, WIRE_VARINT, value);
}

// Moves the bytes of `part` into a field.
static void add_part(struct buffer *out, unsigned field, struct buffer *part)
{
	add_head(out, field, WIRE_BYTES, part->size);
	buffer_add(out, part->data, part->size);
	buffer_cut(part, 0);
}

static void add_string(struct encoder *encoder, struct buffer *out, unsigned field, const char *text)
{
	if (text)
		add_number(out, field, text_table_add(&encoder->strings, text));
}

static void flush(struct encoder *encoder)
{
	encoder->writer->write(encoder->writer, buffer_text(&encoder->out), encoder->out.size);
	buffer_cut(&encoder->out, 0);
}

static void end_message(struct encoder *encoder, enum profile_field field)
{
	add_part(&encoder->out, field, &encoder->message);
	if (encoder->out.size >= FLUSH_SIZE)
		flush(encoder);
}

static void write_value_type(struct encoder *encoder, enum profile_field field, const char *name,
                             const char *unit)
{
	add_string(encoder, &encoder->message, VALUE_TYPE_NAME, name);
	add_string(encoder, &encoder->message, VALUE_TYPE_UNIT, unit);
	end_message(encoder, field);
}

static void write_comment(struct encoder *encoder, const char *key, const char *value)
{
	AUTO_FREE char *comment = text_format("%s%s", key, value);
	add_string(encoder, &encoder->out, PROFILE_COMMENT, comment);
}

static void write_header(struct encoder *encoder)
{
	const pc_profile *profile = encoder->profile;
	for (uint32_t i = 0; i < profile->value_count; i++)
		write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->values[i].name, profile->values[i].unit);
	const pc_value_column *shown = &profile->values[profile->default_value];
	add_string(encoder, &encoder->out, PROFILE_DEFAULT_SAMPLE_TYPE, shown->name);
	// pprof cannot merge or compare files without a period type.
	bool is_one_time = profile->value_count == 1 && text_equal(shown->unit, "nanoseconds");
	write_value_type(encoder, PROFILE_PERIOD_TYPE, is_one_time ? shown->name : PC_VALUE_CPU, "nanoseconds");
	add_number(&encoder->out, PROFILE_PERIOD, profile->interval_ns);
	add_number(&encoder->out, PROFILE_TIME_NANOS, profile->unix_time_ns);
	add_number(&encoder->out, PROFILE_DURATION_NANOS, profile->duration_ns);

	write_comment(encoder, PPROF_COMMENT_WRITER, encoder->host->version);
	write_comment(encoder, PPROF_COMMENT_TITLE, profile->title);
	for (uint32_t i = 0; i < profile->metadata_count; i++) {
		AUTO_FREE char *key = text_format("%s: ", profile->metadata[i].key);
		write_comment(encoder, key, profile->metadata[i].value);
	}
	for (uint32_t i = 0; i < profile->note_count; i++)
		write_comment(encoder, PPROF_COMMENT_NOTE, profile->notes[i]);
}

static void add_label(struct encoder *encoder, const pc_label *label)
{
	add_string(encoder, &encoder->part, LABEL_KEY, label->key);
	if (label->text) {
		add_string(encoder, &encoder->part, LABEL_TEXT, label->text);
	} else {
		add_number(&encoder->part, LABEL_NUMBER, (uint64_t)label->number);
		add_string(encoder, &encoder->part, LABEL_UNIT, label->unit);
	}
	add_part(&encoder->message, SAMPLE_LABEL, &encoder->part);
}

static bool has_key(const pc_label_set_row *set, const char *key)
{
	for (uint64_t i = 0; i < set->label_count; i++)
		if (text_equal(set->labels[i].key, key))
			return true;
	return false;
}

static void add_labels(struct encoder *encoder, const pc_sample_row *sample)
{
	const pc_profile *profile = encoder->profile;
	pc_label_set_row set =
		sample->label_set == PC_NO_ROW ? (pc_label_set_row){0} : profile->label_sets[sample->label_set];
	for (uint64_t i = 0; i < set.label_count; i++)
		add_label(encoder, &set.labels[i]);
	const pc_thread_row *thread = &profile->threads[sample->thread];
	const pc_process_row *process = &profile->processes[thread->process];
	const pc_label own[] = {{PPROF_LABEL_PROCESS, process->name},
	                        {PPROF_LABEL_THREAD, thread->name},
	                        {PPROF_LABEL_PID, .number = (int64_t)process->pid},
	                        {PPROF_LABEL_TID, .number = (int64_t)thread->tid}};
	for (size_t i = 0; encoder->has_thread_labels && i < COUNT_OF(own); i++)
		if ((own[i].text ? own[i].text[0] != '\0' : own[i].number != 0) && !has_key(&set, own[i].key))
			add_label(encoder, &own[i]);
}

static void write_sample(struct encoder *encoder, const pc_sample_row *sample, const uint64_t *amounts)
{
	const pc_profile *profile = encoder->profile;
	uint8_t bytes[1024], *at = bytes;
	for (uint32_t stack = sample->stack; stack != PC_NO_ROW; stack = profile->stacks[stack].parent) {
		at = put_varint(at, id_of(&encoder->locations, profile->stacks[stack].frame));
		if (at > bytes + sizeof bytes - MAX_VARINT_SIZE || profile->stacks[stack].parent == PC_NO_ROW) {
			buffer_add(&encoder->part, bytes, (size_t)(at - bytes));
			at = bytes;
		}
	}
	add_part(&encoder->message, SAMPLE_LOCATION_ID, &encoder->part);
	for (uint32_t i = 0; i < profile->value_count; i++)
		buffer_add_uleb(&encoder->part, amounts[i]);
	add_part(&encoder->message, SAMPLE_VALUE, &encoder->part);
	add_labels(encoder, sample);
	end_message(encoder, PROFILE_SAMPLE);
}

// The samples that are alike, added up.
struct sums {
	VEC(pc_sample_row) samples;
	VEC(uint64_t) amounts; // of each sample's values in turn
	struct row_index index;
};

static uint32_t sum_row(struct sums *sums, pc_sample_row key, uint32_t value_count)
{
	uint64_t hash = hash_mix(hash_mix(0, key.stack), (uint64_t)key.thread << 32 | key.label_set);
	struct row_search search = row_index_search(&sums->index, hash);
	uint32_t row;
	while (row_index_next(&sums->index, &search, &row)) {
		const pc_sample_row *known = &sums->samples.items[row];
		if (known->stack == key.stack && known->thread == key.thread && known->label_set == key.label_set)
			return row;
	}
	row = (uint32_t)sums->samples.count;
	row_index_add(&sums->index, hash, row);
	vec_push(&sums->samples, key);
	vec_resize(&sums->amounts, sums->samples.count * value_count);
	return row;
}

static void write_samples(struct encoder *encoder)
{
	const pc_profile *profile = encoder->profile;
	struct sums sums = {0};
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		pc_sample_row key = profile->samples[i];
		key.thread = encoder->has_thread_labels ? key.thread : 0;
		size_t first = (size_t)sum_row(&sums, key, profile->value_count) * profile->value_count;
		for (uint32_t value = 0; value < profile->value_count; value++)
			sums.amounts.items[first + value] += (uint64_t)profile->values[value].amounts[i];
	}
	for (size_t i = 0; i < sums.samples.count; i++)
		write_sample(encoder, &sums.samples.items[i], &sums.amounts.items[i * profile->value_count]);
	vec_deinit(&sums.samples);
	vec_deinit(&sums.amounts);
	row_index_deinit(&sums.index);
}

static uint64_t address_in(const struct mapping *mapping, uint64_t rel_addr)
{
	return mapping->highest <= UINT32_MAX ? pprof_made_up_address(mapping->id, rel_addr) : rel_addr;
}

// Where the file holds the code at `rel_addr`. Without the file, the two are taken to be equal.
static uint64_t file_offset_of(const pc_host *host, const pc_module *module, uint64_t rel_addr)
{
	struct span file = {0};
	file.data = host->module_contents(host, module, &file.size);
	pc_error ignored;
	struct objfile *object = file.data ? objfile_open(file, module->arch, &ignored) : NULL;
	struct span code = object ? objfile_bytes_at(object, rel_addr) : (struct span){0};
	objfile_close(object);
	return code.size ? (uint64_t)(code.data - file.data) : rel_addr;
}

static void write_mapping(struct encoder *encoder, const pc_module *module, const struct mapping *mapping)
{
	struct buffer *message = &encoder->message;
	add_number(message, MAPPING_ID, mapping->id);
	if (mapping->lowest <= mapping->highest) {
		uint64_t offset = file_offset_of(encoder->host, module, mapping->lowest);
		uint64_t slack = MIN(mapping->lowest % PAGE_BYTES, offset);
		add_number(message, MAPPING_START, address_in(mapping, mapping->lowest) - slack);
		add_number(message, MAPPING_LIMIT, (address_in(mapping, mapping->highest) | (PAGE_BYTES - 1)) + 1);
		add_number(message, MAPPING_FILE_OFFSET, offset - slack);
	}
	add_string(encoder, message, MAPPING_FILE_NAME, module->path ? module->path : module->name);
	add_string(encoder, message, MAPPING_BUILD_ID, module->code_id);
	// Without these, pprof would name the addresses again from whatever file is at the path by then.
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		add_number(message, field, 1);
	end_message(encoder, PROFILE_MAPPING);
}

static void write_mappings(struct encoder *encoder)
{
	const pc_profile *profile = encoder->profile;
	for (uint32_t i = 0; i < profile->module_count; i++)
		encoder->mappings[i].lowest = UINT64_MAX;
	vec_each (row, &encoder->locations.rows) {
		const pc_frame_row *frame = &profile->frames[*row];
		if (frame->module == PC_NO_ROW)
			continue;
		struct mapping *mapping = &encoder->mappings[frame->module];
		mapping->is_used = true;
		if (frame->flags & PC_FRAME_HAS_ADDRESS) {
			mapping->lowest = MIN(mapping->lowest, frame->address);
			mapping->highest = MAX(mapping->highest, frame->address);
		}
	}
	for (uint32_t i = 0, id = 0; i < profile->module_count; i++) {
		if (encoder->mappings[i].is_used) {
			encoder->mappings[i].id = ++id;
			write_mapping(encoder, profile->modules[i], &encoder->mappings[i]);
		}
	}
}

static void write_location(struct encoder *encoder, uint32_t row)
{
	const pc_frame_row *frame = &encoder->profile->frames[row];
	const struct mapping *mapping = frame->module == PC_NO_ROW ? NULL : &encoder->mappings[frame->module];
	add_number(&encoder->message, LOCATION_ID, encoder->locations.ids[row]);
	add_number(&encoder->message, LOCATION_MAPPING_ID, mapping ? mapping->id : 0);
	if (frame->flags & PC_FRAME_HAS_ADDRESS)
		add_number(&encoder->message, LOCATION_ADDRESS,
		           mapping ? address_in(mapping, frame->address) : frame->address);
	for (uint32_t depth = frame->line_count; depth--;) {
		const pc_line_row *line = &encoder->profile->lines[frame->first_line + depth];
		add_number(&encoder->part, LINE_FUNCTION_ID, id_of(&encoder->functions, line->function));
		add_number(&encoder->part, LINE_NUMBER, line->line);
		add_part(&encoder->message, LOCATION_LINE, &encoder->part);
	}
	end_message(encoder, PROFILE_LOCATION);
}

// pprof takes a name that equals its system name for raw, and strips what is in brackets from it.
static const char *system_name(const pc_function_row *function)
{
	if (function->linkage_name && !text_equal(function->linkage_name, function->name))
		return function->linkage_name;
	return strpbrk(function->name, "(<[:") ? NULL : function->name;
}

static void write_function(struct encoder *encoder, uint32_t row)
{
	const pc_function_row *function = &encoder->profile->functions[row];
	add_number(&encoder->message, FUNCTION_ID, encoder->functions.ids[row]);
	add_string(encoder, &encoder->message, FUNCTION_NAME, function->name);
	add_string(encoder, &encoder->message, FUNCTION_SYSTEM_NAME, system_name(function));
	add_string(encoder, &encoder->message, FUNCTION_FILE_NAME, function->file);
	add_number(&encoder->message, FUNCTION_START_LINE, function->line);
	end_message(encoder, PROFILE_FUNCTION);
}

static void write_strings(struct encoder *encoder)
{
	vec_each (text, &encoder->strings.texts) {
		if (utf8_is_valid(*text))
			buffer_add_text(&encoder->message, *text);
		else
			text_add_valid(&encoder->message, *text);
		end_message(encoder, PROFILE_STRING);
	}
}

static void encoder_deinit(struct encoder *encoder)
{
	text_table_deinit(&encoder->strings);
	free(encoder->locations.ids);
	vec_deinit(&encoder->locations.rows);
	free(encoder->functions.ids);
	vec_deinit(&encoder->functions.rows);
	free(encoder->mappings);
	buffer_deinit(&encoder->out);
	buffer_deinit(&encoder->message);
	buffer_deinit(&encoder->part);
}

void pprof_encode(const pc_host *host, const pc_profile *profile, pc_writer *writer)
{
	SCOPED(encoder) encoder = {
		.host = host,
		.profile = profile,
		.writer = writer,
		.has_thread_labels = host->option_number(host, "thread_labels"),
		.locations.ids = NEW_ARRAY(uint32_t, profile->frame_count),
		.functions.ids = NEW_ARRAY(uint32_t, profile->function_count),
		.mappings = NEW_ARRAY(struct mapping, profile->module_count),
	};
	text_table_add(&encoder.strings, "");
	write_header(&encoder);
	write_samples(&encoder);
	write_mappings(&encoder);
	vec_each (row, &encoder.locations.rows)
		write_location(&encoder, *row);
	vec_each (row, &encoder.functions.rows)
		write_function(&encoder, *row);
	write_strings(&encoder);
	flush(&encoder);
}
