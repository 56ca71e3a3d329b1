// Chooses the threads that the viewer shows at first. Left to itself it goes by CPU use, and would hide a
// thread that only waits, allocates or has markers.
#include "gecko.h"

#define MAX_VISIBLE_THREADS 32
#define MAX_VISIBLE_WITH_IDLE 8 // threads that only wait fill the view up to this many
#define MIN_VISIBLE_SHARE 0.02  // of the heaviest thread

struct candidate {
	double work, wait, allocated; // a main thread has the allocations of its whole process
	double user_work;             // without the CPU time in the kernel
	uint32_t thread;
	bool has_events; // markers, or samples that take no time, such as the blame for a lock's delay
};

static int compare_busiest_first(const void *a, const void *b)
{
	const struct candidate *first = a, *second = b;
	return first->work != second->work   ? COMPARE(second->work, first->work)
	       : first->wait != second->wait ? COMPARE(second->wait, first->wait)
	                                     : COMPARE(first->thread, second->thread);
}

static void weigh_threads(const struct gecko *gecko, struct candidate *threads)
{
	const pc_profile *profile = gecko->profile;
	const struct weighting *weighting = &gecko->weighting;
	AUTO_FREE double *allocated = NEW_ARRAY(double, profile->process_count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t thread = profile->samples[i].thread;
		double work = (double)amount_of(weighting->shown ? weighting->shown : weighting->cpu, i);
		threads[thread].work += work;
		if (is_wait(gecko, i) ||
		    profile->frames[profile->stacks[profile->samples[i].stack].frame].category != PC_CATEGORY_KERNEL)
			threads[thread].user_work += work;
		threads[thread].wait += weighting->weighs_waits ? (double)amount_of(weighting->off_cpu, i) : 0;
		if (is_block(profile, weighting, i))
			allocated[profile->threads[thread].process] += (double)block_size(weighting, i);
		else if (weighting->off_cpu && !is_wait(gecko, i) && !amount_of(weighting->counts, i) &&
		         !amount_of(weighting->cpu, i))
			threads[thread].has_events = true;
	}
	for (uint32_t i = 0; i < profile->marker_count; i++)
		threads[profile->markers[i].thread].has_events = true;
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		threads[i].thread = i;
		threads[i].allocated = profile->threads[i].is_main ? allocated[profile->threads[i].process] : 0;
	}
}

static bool stands_out(const struct candidate *thread, const struct candidate *most, uint32_t visible_count)
{
	if (visible_count >= MAX_VISIBLE_THREADS)
		return false;
	return thread->has_events || thread->work > most->work * MIN_VISIBLE_SHARE ||
	       thread->allocated > most->allocated * MIN_VISIBLE_SHARE ||
	       (thread->wait > most->wait * MIN_VISIBLE_SHARE && visible_count < MAX_VISIBLE_WITH_IDLE);
}

static bool is_better_start(const struct candidate *thread, const struct candidate *other)
{
	return thread->allocated != other->allocated ? thread->allocated > other->allocated
	                                             : thread->user_work > other->user_work;
}

// Then the choice is left to the viewer, which cannot reopen a file that it has saved without some of the
// threads that we list.
static bool has_only_cpu_use(const struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	return gecko->has_timeline && weighting->cpu && weighting->weighs_waits && !weighting->off_cpu &&
	       !weighting->live && !gecko->profile->marker_count;
}

void write_first_view(struct gecko *gecko)
{
	if (has_only_cpu_use(gecko))
		return;
	struct json_writer *json = &gecko->json;
	uint32_t count = gecko->profile->thread_count;
	AUTO_FREE struct candidate *threads = NEW_ARRAY(struct candidate, count);
	weigh_threads(gecko, threads);
	qsort(threads, count, sizeof *threads, compare_busiest_first);

	struct candidate most = threads[0];
	uint32_t selected = 0;
	for (uint32_t i = 0; i < count; i++) {
		most.wait = MAX(most.wait, threads[i].wait);
		most.allocated = MAX(most.allocated, threads[i].allocated);
		selected = is_better_start(&threads[i], &threads[selected]) ? i : selected;
	}
	json_begin_array(json_key(json, "initialVisibleThreads"));
	for (uint32_t i = 0, visible_count = 0; i < count; i++) {
		if (i == 0 || i == selected || stands_out(&threads[i], &most, visible_count)) {
			json_integer(json, threads[i].thread);
			visible_count++;
		}
	}
	json_end_array(json);
	WRITE_COLUMN(json, "initialSelectedThreads", 1, json_integer(json, threads[selected].thread));
}
