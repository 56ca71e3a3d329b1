// What each sample waited in, found as for the text report, so that the page can rank any part of them.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/locks.h"
#include "calltree/waits.h"

// The tree's function for each of `functions`. The caller frees the result.
static uint32_t *functions_in_tree(const struct functions *functions, const struct call_mapping *mapping)
{
	uint32_t *rows = NEW_ARRAY(uint32_t, functions->count);
	for (uint32_t i = mapping->profile->line_count; i-- > 0;)
		rows[functions->of_line[i]] = mapping->function_of_row[mapping->profile->lines[i].function];
	return rows;
}

static void write_wait(struct json_writer *json, const struct wait_site *wait, const uint32_t *in_tree,
                       bool is_idle)
{
	json_begin_object(json);
	json_integer(json_key(json, "fn"), in_tree[wait->function]);
	json_integer(json_key(json, "caller"), wait->caller == NO_ROW ? -1 : (int64_t)in_tree[wait->caller]);
	json_text(json_key(json, "kind"), wait_kind_label(wait->kind));
	json_integer(json_key(json, "discount"), wait_kind_discount(wait->kind));
	json_bool(json_key(json, "isIdle"), is_idle);
	json_end_object(json);
}

uint32_t *data_write_waits(struct json_writer *json, const struct flame_series *series)
{
	const pc_profile *profile = series->mapping->profile;
	const pc_value_column *measure = series->measure;
	bool is_of_locks = text_equal(measure->name, LOCK_CONTENTIONS) || text_equal(measure->name, LOCK_DELAY) ||
	                   text_equal(measure->name, LOCK_DELAY_CAUSED);
	if (!is_of_locks && !text_equal(measure->name, PC_VALUE_OFF_CPU))
		return NULL;
	SCOPED(functions) functions;
	functions_init(&functions, profile);
	SCOPED(waits) ranking;
	waits_init(&ranking, &functions, measure->amounts);
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, &functions);
	AUTO_FREE uint32_t *in_tree = functions_in_tree(&functions, series->mapping);

	uint32_t *rows = NEW_ARRAY(uint32_t, profile->sample_count);
	SCOPED(text_table) distinct = {0};
	SCOPED(map) known = {0}; // rows plus one, by what decides a sample's wait
	json_begin_array(json_key(json, "waits"));
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (!measure->amounts[i])
			continue;
		bool is_idle = !is_of_locks && ranking.is_idle[sample->thread];
		struct map_slot *slot =
			map_insert(&known, ((uint64_t)sample->stack << 32 | sample->label_set) << 1 | is_idle);
		if (!slot->number) {
			struct wait_site wait = wait_of_sample(&finder, sample);
			wait.kind = is_of_locks ? WAIT_LOCK : wait.kind;
			AUTO_FREE char *key =
				text_format("%" PRIu32 " %" PRIu32 " %d %d", wait.function, wait.caller, wait.kind, is_idle);
			size_t count = distinct.texts.count;
			slot->number = text_table_add(&distinct, key) + 1;
			if (distinct.texts.count > count)
				write_wait(json, &wait, in_tree, is_idle);
		}
		rows[i] = (uint32_t)slot->number - 1;
	}
	json_end_array(json);
	return rows;
}
