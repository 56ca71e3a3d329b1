#include "tables.h"

#include "base/text.h"
#include "objfile/objfile.h"

enum {
	PAGE_BYTES = 4096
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

// For each thread, the first one whose process has the same labels.
static uint32_t *first_alike(const pc_profile *profile)
{
	SCOPED(text_table) distinct = {0};
	AUTO_FREE uint32_t *firsts = NEW_ARRAY(uint32_t, profile->thread_count);
	uint32_t *alike = NEW_ARRAY(uint32_t, profile->thread_count);
	for (uint32_t thread = 0; thread < profile->thread_count; thread++) {
		pc_label_set_row set = pc_process_labels(profile, profile->threads[thread].process);
		SCOPED(buffer) key = {0};
		text_add_hex(&key, (struct span){(const uint8_t *)set.labels, set.label_count * sizeof *set.labels},
		             false);
		size_t known_count = distinct.texts.count;
		uint32_t row = text_table_add(&distinct, buffer_text(&key));
		if (row == known_count)
			firsts[row] = thread;
		alike[thread] = firsts[row];
	}
	return alike;
}

void sums_init(struct sums *sums, const pc_profile *profile, bool by_thread)
{
	*sums = (struct sums){0};
	AUTO_FREE uint32_t *alike = by_thread ? NULL : first_alike(profile);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		pc_sample_row key = profile->samples[i];
		key.thread = by_thread ? key.thread : alike[key.thread];
		size_t first = (size_t)sum_row(sums, key, profile->value_count) * profile->value_count;
		for (uint32_t value = 0; value < profile->value_count; value++)
			sums->amounts.items[first + value] += (uint64_t)profile->values[value].amounts[i];
	}
}

void sums_deinit(struct sums *sums)
{
	vec_deinit(&sums->samples);
	vec_deinit(&sums->amounts);
	row_index_deinit(&sums->index);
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

struct code_range *code_ranges_create(const pc_host *host, const pc_profile *profile, const uint32_t *frames,
                                      size_t count)
{
	struct code_range *ranges = NEW_ARRAY(struct code_range, profile->module_count);
	for (size_t i = 0; i < count; i++) {
		const pc_frame_row *frame = &profile->frames[frames[i]];
		if (frame->module == PC_NO_ROW)
			continue;
		struct code_range *range = &ranges[frame->module];
		range->id = 1;
		if (!(frame->flags & PC_FRAME_HAS_ADDRESS))
			continue;
		range->start = range->limit ? MIN(range->start, frame->address) : frame->address;
		range->limit = MAX(range->limit, MIN(frame->address | (PAGE_BYTES - 1), UINT64_MAX - 1) + 1);
	}
	for (uint32_t i = 0, id = 0; i < profile->module_count; i++) {
		struct code_range *range = &ranges[i];
		range->id = range->id ? ++id : 0;
		uint64_t offset = range->limit ? file_offset_of(host, profile->modules[i], range->start) : 0;
		uint64_t slack = MIN(range->start % PAGE_BYTES, offset);
		range->start -= slack;
		range->file_offset = offset - slack;
	}
	return ranges;
}

// pprof takes a name that equals its system name for raw, and strips what is in brackets from it.
const char *system_name(const pc_function_row *function)
{
	if (function->linkage_name && !text_equal(function->linkage_name, function->name))
		return function->linkage_name;
	return strpbrk(function->name, "(<[:") ? NULL : function->name;
}

bool labels_have_key(pc_label_set_row set, const char *key)
{
	for (uint64_t i = 0; i < set.label_count; i++)
		if (text_equal(set.labels[i].key, key))
			return true;
	return false;
}
