#include "sites.h"

#include "base/text.h"
#include "calltree/measure.h"
#include "heap/values.h"

// They allocate only on behalf of their callers.
static bool is_allocator(const char *name, const char *module)
{
	static const char *const patterns[] = {
		"malloc",
		"calloc",
		"realloc",
		"operator new*",
		"*allocator<*>::allocate*",
		"*allocator_traits<*>::allocate*",
		"std::*__libcpp_*",
		"*__rust_alloc*",
		"*__rust_realloc",
		"*__rdl_*",
		"alloc::alloc::*",
		"<alloc::alloc::*",
		"alloc::raw_vec::*",
		"std::sys::*alloc*",
		"_PyMem_*",
		"PyMem_*alloc",
		"_PyObject_*alloc",
		"PyObject_*alloc",
	};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (text_matches(name, patterns[i]))
			return true;
	return text_starts_with(module, "libjemalloc") || text_starts_with(module, "libtcmalloc");
}

static struct site site_of_stack(const pc_profile *profile, uint32_t stack)
{
	struct site site = {0};
	size_t depth = 0;
	for (; stack != PC_NO_ROW; stack = profile->stacks[stack].parent) {
		const pc_frame_row *frame = &profile->frames[profile->stacks[stack].frame];
		const char *module = frame->module == PC_NO_ROW ? "" : profile->modules[frame->module]->name;
		for (uint32_t line = frame->line_count; line--;) {
			const char *name = profile->functions[profile->lines[frame->first_line + line].function].name;
			if (depth || !is_allocator(name, module) || (!line && profile->stacks[stack].parent == PC_NO_ROW))
				site.names[depth++] = name;
			if (depth == SITE_DEPTH)
				return site;
		}
	}
	return site;
}

static uint32_t find_site(struct sites *sites, struct row_index *index, struct site wanted)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < SITE_DEPTH; i++)
		hash = hash_text(hash, wanted.names[i]);
	struct row_search search = row_index_search(index, hash);
	for (uint32_t row; row_index_next(index, &search, &row);) {
		size_t same = 0;
		while (same < SITE_DEPTH && text_equal(sites->list.items[row].names[same], wanted.names[same]))
			same++;
		if (same == SITE_DEPTH)
			return row;
	}
	row_index_add(index, hash, (uint32_t)sites->list.count);
	vec_push(&sites->list, wanted);
	return (uint32_t)sites->list.count - 1;
}

struct columns {
	const pc_value_column *bytes, *objects;
};

static double block_size(const pc_profile *profile, uint32_t row, struct estimate estimate)
{
	uint32_t set = profile->samples[row].label_set;
	for (size_t i = 0; set != PC_NO_ROW && i < profile->label_sets[set].label_count; i++) {
		const pc_label *label = &profile->label_sets[set].labels[i];
		if (!label->text && text_equal(label->key, HEAP_SIZE_LABEL))
			return (double)label->number;
	}
	return estimate.objects > 0 ? estimate.bytes / estimate.objects : 1;
}

static struct estimate estimate_of(const pc_profile *profile, uint32_t row, struct columns columns,
                                   int64_t interval)
{
	struct estimate estimate = {columns.bytes ? (double)columns.bytes->amounts[row] : 0,
	                            columns.objects ? (double)columns.objects->amounts[row] : 0};
	if (estimate.bytes > 0) {
		double size = block_size(profile, row, estimate);
		estimate.variance = estimate.bytes * size * (1 / heap_chance(size, (double)interval) - 1);
	}
	return estimate;
}

static void estimate_add(struct estimate *sum, struct estimate more)
{
	*sum = (struct estimate){sum->bytes + more.bytes, sum->objects + more.objects,
	                         sum->variance + more.variance};
}

// A block also goes with its process.
static uint64_t release_ns(const pc_profile *profile, uint32_t row)
{
	const pc_sample_row *sample = &profile->samples[row];
	uint64_t held_ns = pc_held_ns(profile, row);
	uint64_t end_ns = profile->processes[profile->threads[sample->thread].process].end_ns;
	return held_ns ? sample->time_ns + held_ns : MAX(end_ns, sample->time_ns + 1);
}

struct step {
	uint64_t time_ns;
	double bytes;
};

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->bytes, b->bytes);
}

// What the row's block weighs while it is held. One from before the profile's start was not allocated in it.
static struct columns held_columns(uint32_t row, struct columns allocated, struct columns live)
{
	return allocated.bytes && allocated.bytes->amounts[row] ? allocated : live;
}

static bool find_peak(const pc_profile *profile, struct columns allocated, struct columns live,
                      uint64_t *peak_ns)
{
	VEC(struct step) steps = {0};
	for (uint32_t row = 0; row < profile->sample_count; row++) {
		if (!pc_held_address(profile, row))
			continue;
		double bytes = (double)held_columns(row, allocated, live).bytes->amounts[row];
		vec_push(&steps, (struct step){profile->samples[row].time_ns, bytes});
		vec_push(&steps, (struct step){release_ns(profile, row), -bytes});
	}
	vec_sort(&steps, compare_steps);
	double level = 0, peak = 0;
	vec_each (step, &steps) {
		level += step->bytes;
		*peak_ns = level > peak ? step->time_ns : *peak_ns;
		peak = MAX(peak, level);
	}
	vec_deinit(&steps);
	return peak > 0;
}

static void add_row(struct sites *sites, struct site *site, const struct estimate estimates[MOMENT_COUNT])
{
	for (size_t moment = 0; moment < MOMENT_COUNT; moment++) {
		estimate_add(&site->estimates[moment], estimates[moment]);
		estimate_add(&sites->totals[moment], estimates[moment]);
	}
}

bool sites_init(struct sites *sites, const pc_profile *profile)
{
	struct columns live = {measure_find(profile, HEAP_INUSE_SPACE),
	                       measure_find(profile, HEAP_INUSE_OBJECTS)};
	struct columns allocated = {measure_find(profile, HEAP_ALLOC_SPACE),
	                            measure_find(profile, HEAP_ALLOC_OBJECTS)};
	if (!live.bytes || !text_equal(live.bytes->unit, "bytes"))
		return false;
	sites->interval = pc_value_info_of(profile, (uint32_t)(live.bytes - profile->values)).period;
	sites->has[ALLOCATED] = allocated.bytes;
	sites->has[LIVE_AT_END] = true;
	sites->has[LIVE_AT_PEAK] = find_peak(profile, allocated, live, &sites->peak_ns);

	struct row_index index = {0};
	AUTO_FREE uint32_t *site_plus_one = NEW_ARRAY(uint32_t, profile->stack_count);
	for (uint32_t row = 0; row < profile->sample_count; row++) {
		struct estimate estimates[MOMENT_COUNT] = {estimate_of(profile, row, allocated, sites->interval),
		                                           estimate_of(profile, row, live, sites->interval)};
		if (!estimates[ALLOCATED].objects && !estimates[ALLOCATED].bytes && !estimates[LIVE_AT_END].bytes)
			continue;
		const pc_sample_row *sample = &profile->samples[row];
		if (pc_held_address(profile, row) && sample->time_ns <= sites->peak_ns &&
		    sites->peak_ns < release_ns(profile, row))
			estimates[LIVE_AT_PEAK] =
				estimate_of(profile, row, held_columns(row, allocated, live), sites->interval);
		if (!site_plus_one[sample->stack])
			site_plus_one[sample->stack] =
				find_site(sites, &index, site_of_stack(profile, sample->stack)) + 1;
		add_row(sites, &sites->list.items[site_plus_one[sample->stack] - 1], estimates);
	}
	row_index_deinit(&index);
	return true;
}

void sites_deinit(struct sites *sites)
{
	vec_deinit(&sites->list);
}
