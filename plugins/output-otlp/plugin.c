// One ProfilesData message: a resource for each process, and in it a profile for each value.
#include "dictionary.h"
#include "pprof/tables.h"

struct encoder {
	const pc_profile *profile;
	struct dictionary dictionary;
	struct sums sums;
	struct comments comments;
	uint32_t comments_row;
	// Lists of the rows of `sums`, one for each process. Each entry is a row plus one.
	uint32_t *first_of_process, *next;
};

static void add_attribute(struct buffer *out, unsigned field, pc_label label)
{
	SCOPED(buffer) attribute = {0};
	add_text(&attribute, OTLP_ATTRIBUTE_KEY, label.key);
	add_label_value(&attribute, OTLP_ATTRIBUTE_VALUE, label);
	add_part(out, field, &attribute);
}

static void add_resource(struct buffer *out, const pc_profile *profile, uint32_t row)
{
	const pc_process_row *process = &profile->processes[row];
	pc_label_set_row set = pc_process_labels(profile, row);
	AUTO_FREE char *service = text_format(OTLP_UNKNOWN_SERVICE "%s", process->name);
	const pc_label own[] = {{OTLP_KEY_SERVICE, service},
	                        {OTLP_KEY_PROCESS, process->name},
	                        {OTLP_KEY_PID, .number = (int64_t)process->pid}};
	SCOPED(buffer) resource = {0};
	for (uint64_t i = 0; i < set.label_count; i++)
		add_attribute(&resource, OTLP_RESOURCE_ATTRIBUTES, set.labels[i]);
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if ((own[i].text || own[i].number) && !labels_have_key(set, own[i].key))
			add_attribute(&resource, OTLP_RESOURCE_ATTRIBUTES, own[i]);
	add_part(out, OTLP_RESOURCE_PROFILES_RESOURCE, &resource);
}

static void add_sample(struct encoder *encoder, struct buffer *out, const pc_sample_row *sample,
                       uint64_t amount)
{
	const pc_profile *profile = encoder->profile;
	const pc_thread_row *thread = &profile->threads[sample->thread];
	pc_label_set_row set =
		sample->label_set == PC_NO_ROW ? (pc_label_set_row){0} : profile->label_sets[sample->label_set];
	const pc_label own[] = {{OTLP_KEY_THREAD, thread->name}, {OTLP_KEY_TID, .number = (int64_t)thread->tid}};
	SCOPED(buffer) message = {0};
	SCOPED(buffer) part = {0};
	add_number(&message, OTLP_SAMPLE_STACK, id_of(&encoder->dictionary.stacks, sample->stack));
	for (uint64_t i = 0; i < set.label_count; i++)
		buffer_add_uleb(&part, dictionary_label(&encoder->dictionary, set.labels[i]));
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if ((own[i].text || own[i].number) && !labels_have_key(set, own[i].key))
			buffer_add_uleb(&part, dictionary_label(&encoder->dictionary, own[i]));
	add_part(&message, OTLP_SAMPLE_ATTRIBUTES, &part);
	buffer_add_uleb(&part, amount);
	add_part(&message, OTLP_SAMPLE_VALUES, &part);
	add_part(out, OTLP_PROFILE_SAMPLES, &message);
}

static void add_value_type(struct encoder *encoder, struct buffer *out, unsigned field, const char *name,
                           const char *unit)
{
	SCOPED(buffer) type = {0};
	dictionary_add_string(&encoder->dictionary, &type, OTLP_VALUE_TYPE_NAME, name);
	dictionary_add_string(&encoder->dictionary, &type, OTLP_VALUE_TYPE_UNIT, unit);
	add_part(out, field, &type);
}

// Pyroscope knows waits by their having no period, and files other values under their period's name.
static pc_value_info period_of(const pc_profile *profile, uint32_t column)
{
	const pc_value_column *value = &profile->values[column];
	pc_value_info info = pc_value_info_of(profile, column);
	if (text_equal(value->name, PC_VALUE_OFF_CPU) || (info.period > 0 && info.period_name))
		return info;
	if (profile->interval_ns &&
	    (text_equal(value->name, PC_VALUE_SAMPLES) || text_equal(value->name, PC_VALUE_CPU)))
		return (pc_value_info){0, (int64_t)profile->interval_ns, PC_VALUE_CPU, "nanoseconds"};
	return (pc_value_info){0, 0, value->name, value->unit};
}

static void add_profile(struct encoder *encoder, struct buffer *out, uint32_t process, uint32_t column)
{
	const pc_profile *profile = encoder->profile;
	SCOPED(buffer) message = {0};
	for (uint32_t entry = encoder->first_of_process[process]; entry; entry = encoder->next[entry - 1]) {
		uint64_t amount = encoder->sums.amounts.items[(size_t)(entry - 1) * profile->value_count + column];
		if (amount)
			add_sample(encoder, &message, &encoder->sums.samples.items[entry - 1], amount);
	}
	if (!message.size)
		return;
	add_value_type(encoder, &message, OTLP_PROFILE_SAMPLE_TYPE, profile->values[column].name,
	               profile->values[column].unit);
	add_fixed64(&message, OTLP_PROFILE_TIME, profile->unix_time_ns);
	add_number(&message, OTLP_PROFILE_DURATION, profile->duration_ns);
	pc_value_info period = period_of(profile, column);
	add_value_type(encoder, &message, OTLP_PROFILE_PERIOD_TYPE, period.period_name, period.period_unit);
	add_number(&message, OTLP_PROFILE_PERIOD, (uint64_t)period.period);
	if (!encoder->comments_row)
		encoder->comments_row = dictionary_comments(&encoder->dictionary, &encoder->comments);
	add_number(&message, OTLP_PROFILE_ATTRIBUTES, encoder->comments_row);
	add_part(out, OTLP_SCOPE_PROFILES_PROFILES, &message);
}

static void add_process(struct encoder *encoder, struct buffer *out, uint32_t process)
{
	const pc_profile *profile = encoder->profile;
	SCOPED(buffer) profiles = {0};
	// Viewers show the first.
	add_profile(encoder, &profiles, process, profile->default_value);
	for (uint32_t column = 0; column < profile->value_count; column++)
		if (column != profile->default_value)
			add_profile(encoder, &profiles, process, column);
	if (!profiles.size)
		return;
	SCOPED(buffer) part = {0};
	add_text(&part, OTLP_SCOPE_NAME, "profcore");
	add_text(&part, OTLP_SCOPE_VERSION, encoder->dictionary.host->version);
	add_attribute(&part, OTLP_SCOPE_ATTRIBUTES,
	              (pc_label){OTLP_KEY_DEFAULT_VALUE, profile->values[profile->default_value].name});
	add_part(&profiles, OTLP_SCOPE_PROFILES_SCOPE, &part);
	add_resource(&part, profile, process);
	add_part(&part, OTLP_RESOURCE_PROFILES_SCOPES, &profiles);
	add_part(out, OTLP_DATA_RESOURCE_PROFILES, &part);
}

static void encoder_deinit(struct encoder *encoder)
{
	dictionary_deinit(&encoder->dictionary);
	sums_deinit(&encoder->sums);
	comments_deinit(&encoder->comments);
	free(encoder->first_of_process);
	free(encoder->next);
}

static bool write_profile(void *host, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	SCOPED(encoder) encoder = {profile, .first_of_process = NEW_ARRAY(uint32_t, profile->process_count)};
	dictionary_init(&encoder.dictionary, host, profile);
	sums_init(&encoder.sums, profile, true);
	comments_init(&encoder.comments, host, profile);
	encoder.next = NEW_ARRAY(uint32_t, encoder.sums.samples.count);
	for (uint32_t row = (uint32_t)encoder.sums.samples.count; row--;) {
		uint32_t *first =
			&encoder.first_of_process[profile->threads[encoder.sums.samples.items[row].thread].process];
		encoder.next[row] = *first;
		*first = row + 1;
	}
	SCOPED(buffer) out = {0};
	SCOPED(buffer) tables = {0};
	for (uint32_t process = 0; process < profile->process_count; process++)
		add_process(&encoder, &out, process);
	dictionary_write(&encoder.dictionary, &tables);
	add_part(&out, OTLP_DATA_DICTIONARY, &tables);
	writer->write(writer, out.data, out.size);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_output output = {sizeof output, 0, write_profile};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-otlp",
		.summary = "Writes OpenTelemetry's profiles, as one ProfilesData message",
		.interfaces = interfaces,
		.priority = 50,
		.extensions = ".otlp",
	};
	return &plugin;
}
