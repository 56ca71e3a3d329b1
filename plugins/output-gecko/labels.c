// The labels of samples and of processes, for which the format has no place of its own.
#include "gecko.h"

static uint32_t add_set(struct label_sets *sets, pc_label_set_row set)
{
	if (!set.label_count)
		return PC_NO_ROW;
	SCOPED(json_writer) json = {0};
	json_begin_array(&json);
	for (const pc_label *label = set.labels; label < set.labels + set.label_count; label++) {
		json_begin_object(&json);
		json_text(json_key(&json, "key"), label->key);
		if (label->text) {
			json_text(json_key(&json, "text"), label->text);
		} else {
			json_integer(json_key(&json, "number"), label->number);
			json_text(json_key(&json, "unit"), label->unit);
		}
		json_end_object(&json);
	}
	json_end_array(&json);
	return text_table_add(&sets->as_json, buffer_text(&json.pending));
}

void label_sets_init(struct label_sets *sets, const pc_profile *profile)
{
	*sets = (struct label_sets){.of_processes = NEW_ARRAY(uint32_t, profile->process_count),
	                            .of_profile = NEW_ARRAY(uint32_t, profile->label_set_count)};
	for (uint32_t i = 0; i < profile->process_count; i++)
		sets->of_processes[i] = add_set(sets, pc_process_labels(profile, i));
	sets->process_set_count = sets->as_json.texts.count;
	for (uint32_t i = 0; i < profile->label_set_count; i++)
		sets->of_profile[i] = add_set(sets, profile->label_sets[i]);
}

void label_sets_deinit(struct label_sets *sets)
{
	text_table_deinit(&sets->as_json);
	free(sets->of_processes);
	free(sets->of_profile);
}

void write_sample_labels(struct gecko *gecko, uint32_t sample)
{
	uint32_t set = sample == PC_NO_ROW ? PC_NO_ROW : gecko->profile->samples[sample].label_set;
	write_optional(&gecko->json, set == PC_NO_ROW ? -1 : row_or_minus_one(gecko->label_sets.of_profile[set]));
}

static void describe_set(pc_label_set_row set, struct buffer *out)
{
	for (const pc_label *label = set.labels; label < set.labels + set.label_count; label++) {
		buffer_format(out, "%s%s=", label == set.labels ? "" : ", ", label->key);
		if (label->text)
			buffer_add_text(out, label->text);
		else
			buffer_format(out, "%" PRId64, label->number);
	}
}

void write_label_entries(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	const struct label_sets *sets = &gecko->label_sets;
	AUTO_FREE uint32_t *uses = NEW_ARRAY(uint32_t, sets->process_set_count);
	for (uint32_t i = 0; i < profile->process_count; i++)
		if (sets->of_processes[i] != PC_NO_ROW)
			uses[sets->of_processes[i]]++;
	for (uint32_t i = 0; i < profile->process_count; i++) {
		uint32_t set = sets->of_processes[i];
		if (set == PC_NO_ROW || !uses[set])
			continue;
		SCOPED(buffer) processes = {0};
		SCOPED(buffer) labels = {0};
		buffer_format(&processes, "%s (%" PRIu64 ")", profile->processes[i].name, profile->processes[i].pid);
		if (uses[set] > 1)
			buffer_format(&processes, " and %" PRIu32 " more", uses[set] - 1);
		describe_set(pc_process_labels(profile, i), &labels);
		write_entry(&gecko->json, buffer_text(&processes), buffer_text(&labels));
		uses[set] = 0;
	}
}
