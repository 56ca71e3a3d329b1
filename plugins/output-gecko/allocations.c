// A process's table of native allocations. The viewer finds what is retained by pairing each free with the
// allocation at its address, and looks in one thread's table only, so the main thread gets them all.
#include "gecko.h"

struct change {
	uint64_t time_ns; // not cut to microseconds, or brief blocks would overlap and raise the peak
	uint32_t sample;
	uint32_t
		block; // stands for its address: the real ones are reused, and may not fit in a JavaScript number
	bool is_free;
};

bool is_block(const pc_profile *profile, const struct weighting *weighting, uint32_t sample)
{
	return weighting->live && pc_held_address(profile, sample) && !amount_of(weighting->counts, sample) &&
	       !amount_of(weighting->cpu, sample) && !amount_of(weighting->off_cpu, sample);
}

// One from before the profile's start was not allocated in it.
int64_t block_size(const struct weighting *weighting, uint32_t sample)
{
	return MAX(MAX(amount_of(weighting->allocated, sample), amount_of(weighting->live, sample)), 0);
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *first = a, *second = b;
	return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
	       : first->block != second->block   ? COMPARE(first->block, second->block)
	                                         : COMPARE(first->is_free, second->is_free);
}

// A block that is no longer live and was never released went with the file that it was merged from.
static uint64_t free_time_ns(const pc_profile *profile, uint32_t sample)
{
	uint64_t time_ns = profile->samples[sample].time_ns, held_ns = pc_held_ns(profile, sample);
	return MAX(time_ns, held_ns ? time_ns + held_ns : profile->duration_ns);
}

static void write_changes(struct gecko *gecko, const struct change *changes, size_t count)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "nativeAllocations"));
	WRITE_COLUMN(json, "time", count, write_time(json, changes[row].time_ns));
	WRITE_COLUMN(json, "weight", count,
	             json_integer(json, block_size(&gecko->weighting, changes[row].sample) *
	                                    (changes[row].is_free ? -1 : 1)));
	json_text(json_key(json, "weightType"), "bytes");
	WRITE_COLUMN(json, "stack", count,
	             json_integer(json, changes[row].is_free ? stack_of_free(gecko)
	                                                     : stack_of_sample(gecko, changes[row].sample)));
	WRITE_COLUMN(json, "memoryAddress", count, json_integer(json, changes[row].block));
	WRITE_COLUMN(
		json, "threadId", count,
		json_integer(json, (int64_t)profile->threads[profile->samples[changes[row].sample].thread].tid));

	AUTO_FREE uint32_t *carried = NEW_ARRAY(uint32_t, count);
	for (size_t row = 0; row < count; row++)
		carried[row] = changes[row].is_free ? PC_NO_ROW : changes[row].sample;
	for (uint32_t value = 0; value < profile->value_count; value++)
		if (has_amounts(&profile->values[value], carried, count))
			write_own_column(json, profile, value, carried, count);
	WRITE_COLUMN(json, "profcoreLabels", count, write_sample_labels(gecko, carried[row]));
	end_table(json, count);
}

void write_allocations(struct gecko *gecko, const struct rows *blocks)
{
	const pc_profile *profile = gecko->profile;
	VEC(struct change) changes = {0};
	uint32_t block = 0;
	vec_each (sample, blocks) {
		vec_push(&changes,
		         (struct change){MIN(profile->samples[*sample].time_ns, INT64_MAX), *sample, ++block});
		if (block_size(&gecko->weighting, *sample) && !amount_of(gecko->weighting.live, *sample))
			vec_push(&changes,
			         (struct change){MIN(free_time_ns(profile, *sample), INT64_MAX), *sample, block, true});
	}
	vec_sort(&changes, compare_changes);
	if (changes.count)
		write_changes(gecko, changes.items, changes.count);
	vec_deinit(&changes);
}
