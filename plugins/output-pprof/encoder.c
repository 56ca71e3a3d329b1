#include "encoder.h"

#include "pprof/comments.h"
#include "pprof/protobuf_writer.h"
#include "pprof/tables.h"

enum {
	FLUSH_SIZE = 64 * 1024
};

struct encoder {
	const pc_host *host;
	const pc_profile *profile;
	pc_writer *writer;
	bool has_thread_labels;
	struct text_table strings;
	struct numbering locations, functions;
	struct code_range *ranges;
	struct text_table languages;
	struct buffer out, message, part;
};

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

static void write_header(struct encoder *encoder)
{
	const pc_profile *profile = encoder->profile;
	for (uint32_t i = 0; i < profile->value_count; i++)
		write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->values[i].name, profile->values[i].unit);
	const pc_value_column *shown = &profile->values[profile->default_value];
	add_string(encoder, &encoder->out, PROFILE_DEFAULT_SAMPLE_TYPE, shown->name);
	// pprof cannot merge or compare files without a period type.
	bool is_one_time = profile->value_count == 1 && text_equal(shown->unit, "nanoseconds");
	pc_value_info period = pc_value_info_of(profile, profile->default_value);
	if (period.period <= 0 || !period.period_name)
		period = (pc_value_info){0, (int64_t)profile->interval_ns, is_one_time ? shown->name : PC_VALUE_CPU,
		                         "nanoseconds"};
	write_value_type(encoder, PROFILE_PERIOD_TYPE, period.period_name, period.period_unit);
	add_number(&encoder->out, PROFILE_PERIOD, (uint64_t)period.period);
	add_number(&encoder->out, PROFILE_TIME_NANOS, profile->unix_time_ns);
	add_number(&encoder->out, PROFILE_DURATION_NANOS, profile->duration_ns);

	SCOPED(comments) comments;
	comments_init(&comments, encoder->host, profile);
	vec_each (comment, &comments.texts)
		add_string(encoder, &encoder->out, PROFILE_COMMENT, *comment);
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

static void add_labels(struct encoder *encoder, const pc_sample_row *sample)
{
	const pc_profile *profile = encoder->profile;
	pc_label_set_row set =
		sample->label_set == PC_NO_ROW ? (pc_label_set_row){0} : profile->label_sets[sample->label_set];
	for (uint64_t i = 0; i < set.label_count; i++)
		add_label(encoder, &set.labels[i]);
	const pc_thread_row *thread = &profile->threads[sample->thread];
	const pc_process_row *process = &profile->processes[thread->process];
	pc_label_set_row shared = pc_process_labels(profile, thread->process);
	for (uint64_t i = 0; i < shared.label_count; i++)
		if (!labels_have_key(set, shared.labels[i].key))
			add_label(encoder, &shared.labels[i]);
	const pc_label own[] = {{PPROF_LABEL_PROCESS, process->name},
	                        {PPROF_LABEL_THREAD, thread->name},
	                        {PPROF_LABEL_PID, .number = (int64_t)process->pid},
	                        {PPROF_LABEL_TID, .number = (int64_t)thread->tid}};
	for (size_t i = 0; encoder->has_thread_labels && i < COUNT_OF(own); i++)
		if ((own[i].text ? own[i].text[0] != '\0' : own[i].number != 0) && !labels_have_key(set, own[i].key))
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

static void write_samples(struct encoder *encoder)
{
	SCOPED(sums) sums;
	sums_init(&sums, encoder->profile, encoder->has_thread_labels);
	for (size_t i = 0; i < sums.samples.count; i++)
		write_sample(encoder, &sums.samples.items[i], &sums.amounts.items[i * encoder->profile->value_count]);
}

static uint64_t address_in(const struct code_range *range, uint64_t rel_addr)
{
	return range->limit <= UINT64_C(1) << 32 ? pprof_made_up_address(range->id, 0) + rel_addr : rel_addr;
}

static void write_mapping(struct encoder *encoder, const pc_module *module, const struct code_range *range)
{
	struct buffer *message = &encoder->message;
	add_number(message, MAPPING_ID, range->id);
	if (range->limit) {
		add_number(message, MAPPING_START, address_in(range, range->start));
		add_number(message, MAPPING_LIMIT, address_in(range, range->limit));
		add_number(message, MAPPING_FILE_OFFSET, range->file_offset);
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
	encoder->ranges = code_ranges_create(encoder->host, profile, encoder->locations.rows.items,
	                                     encoder->locations.rows.count);
	for (uint32_t i = 0; i < profile->module_count; i++)
		if (encoder->ranges[i].id)
			write_mapping(encoder, profile->modules[i], &encoder->ranges[i]);
}

// The id of the mapping that stands for a language, which is written on first use.
static uint32_t language_mapping(struct encoder *encoder, const char *language)
{
	size_t known_count = encoder->languages.texts.count;
	uint32_t id = encoder->profile->module_count + 1 + text_table_add(&encoder->languages, language);
	AUTO_FREE char *name = text_format(PPROF_LANGUAGE_MAPPING "%s]", language);
	if (encoder->languages.texts.count > known_count)
		write_mapping(encoder, &(pc_module){.path = name}, &(struct code_range){id});
	return id;
}

static void write_location(struct encoder *encoder, uint32_t row)
{
	const pc_frame_row *frame = &encoder->profile->frames[row];
	const struct code_range *mapping = frame->module == PC_NO_ROW ? NULL : &encoder->ranges[frame->module];
	const char *language = pc_frame_language(encoder->profile, row);
	uint32_t mapping_id = mapping ? mapping->id : language ? language_mapping(encoder, language) : 0;
	add_number(&encoder->message, LOCATION_ID, encoder->locations.ids[row]);
	add_number(&encoder->message, LOCATION_MAPPING_ID, mapping_id);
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
	vec_each (text, &encoder->strings.texts)
		add_text(&encoder->out, PROFILE_STRING, *text);
}

static void encoder_deinit(struct encoder *encoder)
{
	text_table_deinit(&encoder->strings);
	text_table_deinit(&encoder->languages);
	numbering_deinit(&encoder->locations);
	numbering_deinit(&encoder->functions);
	free(encoder->ranges);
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
