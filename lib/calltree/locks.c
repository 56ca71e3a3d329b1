#include "calltree/locks.h"

#include "base/text.h"
#include "calltree/calltree.h"
#include "calltree/measure.h"
#include "calltree/waits.h"

enum end_kind {
	END_WAITER,
	END_HOLDER,
	END_OWNER,
	END_KIND_COUNT
};

struct end {
	struct wait_site place;
	const char *owner; // for END_OWNER, in place of the function
};

struct lock {
	const char *name;
	uint32_t process;
	int64_t delay, contentions;
	VEC(struct end) ends[END_KIND_COUNT];
};

struct locks {
	VEC(struct lock) all;
	struct text_table keys; // numbers the locks
};

bool locks_are_recorded(const pc_profile *profile)
{
	return measure_find(profile, LOCK_DELAY) && measure_find(profile, LOCK_DELAY_CAUSED);
}

static void locks_deinit(struct locks *locks)
{
	vec_each (lock, &locks->all)
		for (size_t kind = 0; kind < END_KIND_COUNT; kind++)
			vec_deinit(&lock->ends[kind]);
	vec_deinit(&locks->all);
	text_table_deinit(&locks->keys);
}

// Processes that run one program share a row for a lock of one name. An address means something only in one.
static struct lock *get_lock(struct locks *locks, const pc_profile *profile, const pc_sample_row *sample)
{
	const char *name = sample_label(profile, sample, LOCK_LABEL);
	name = name ? name : "[unknown]";
	uint32_t process = profile->threads[sample->thread].process;
	AUTO_FREE char *key = text_format("%s %s %" PRIu32, name, profile->processes[process].name,
	                                  text_starts_with(name, "0x") ? process : 0);
	uint32_t row = text_table_add(&locks->keys, key);
	if (row == locks->all.count)
		vec_push(&locks->all, (struct lock){name, process});
	return &locks->all.items[row];
}

static void add_to_end(struct lock *lock, enum end_kind kind, struct end added, int64_t amount)
{
	added.place.amount = amount;
	vec_each (end, &lock->ends[kind]) {
		if (end->place.function == added.place.function && end->place.caller == added.place.caller &&
		    text_equal(end->owner, added.owner)) {
			amount_add(&end->place.amount, amount);
			return;
		}
	}
	vec_push(&lock->ends[kind], added);
}

static int compare_ends(const void *left, const void *right)
{
	const struct wait_site *a = &((const struct end *)left)->place, *b = &((const struct end *)right)->place;
	return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->function, b->function);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock *a = left, *b = right;
	return a->delay != b->delay ? COMPARE(b->delay, a->delay) : strcmp(a->name, b->name);
}

static void collect_locks(struct locks *locks, const struct functions *functions)
{
	const pc_profile *profile = functions->profile;
	const int64_t *delays = measure_find(profile, LOCK_DELAY)->amounts;
	const int64_t *caused = measure_find(profile, LOCK_DELAY_CAUSED)->amounts;
	const pc_value_column *contentions = measure_find(profile, LOCK_CONTENTIONS);
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, functions);
	AUTO_FREE struct wait_site *places =
		NEW_ARRAY(struct wait_site, profile->stack_count); // amount 1 once it is known
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (delays[i] <= 0 && caused[i] <= 0)
			continue;
		struct wait_site *place = &places[sample->stack];
		if (!place->amount)
			*place = wait_find(&finder, sample->stack);
		place->amount = 1;
		struct lock *lock = get_lock(locks, profile, sample);
		amount_add(&lock->delay, delays[i]);
		amount_add(&lock->contentions, contentions ? contentions->amounts[i] : 0);
		add_to_end(lock, END_WAITER, (struct end){*place}, delays[i]);
		add_to_end(lock, END_HOLDER, (struct end){*place}, caused[i]);
		const char *owner = sample_label(profile, sample, LOCK_OWNER_LABEL);
		if (owner)
			add_to_end(lock, END_OWNER, (struct end){.owner = owner}, delays[i]);
	}
	vec_sort(&locks->all, compare_locks);
}

static void add_ends(struct buffer *out, const struct functions *functions, struct lock *lock,
                     enum end_kind kind, size_t most_rows, size_t width)
{
	static const char *const verbs[] = {"waited in", "held by", "owner"};
	vec_sort(&lock->ends[kind], compare_ends);
	for (size_t i = 0; i < MIN(lock->ends[kind].count, most_rows); i++) {
		const struct end *end = &lock->ends[kind].items[i];
		double percent = MIN(percent_of((double)end->place.amount, (double)lock->delay), 100);
		// Beside holders' stacks, only a few waits have an owner.
		if (percent < (kind == END_OWNER || i ? 5 : 0.5))
			break;
		size_t start = out->size;
		buffer_format(out, "%20s%5.1f%% %-9s  ", "", percent, verbs[kind]);
		if (end->owner) {
			buffer_add_text(out, "thread ");
			text_add_shortened(out, end->owner, width - (out->size - start));
		} else {
			wait_add_label(out, functions, &end->place, width - (out->size - start));
		}
		buffer_add_char(out, '\n');
	}
}

void locks_add_table(struct buffer *out, const struct functions *functions, size_t most_locks,
                     size_t most_ends, size_t width)
{
	const pc_profile *profile = functions->profile;
	SCOPED(locks) locks = {0};
	collect_locks(&locks, functions);
	double whole = (double)measure_find(profile, LOCK_DELAY)->total;
	if (whole > 0)
		buffer_format(out, "%8s %9s  %s\n", "share", "delay", "lock");
	else
		buffer_add_text(out, "  no thread was seen to wait for a lock\n");
	for (size_t i = 0; i < MIN(locks.all.count, most_locks) && whole > 0; i++) {
		struct lock *lock = &locks.all.items[i];
		double percent = percent_of((double)lock->delay, whole);
		if (i && percent < 0.5)
			break;
		AUTO_FREE char *title = text_format(
			"%s  (%s, %s wait%s)", lock->name, profile->processes[lock->process].name,
			amount_format("count", (double)lock->contentions).text, lock->contentions == 1 ? "" : "s");
		size_t start = out->size;
		buffer_format(out, "%7.1f%% %9s  ", percent, amount_format("nanoseconds", (double)lock->delay).text);
		text_add_shortened(out, title, width - (out->size - start));
		buffer_add_char(out, '\n');
		for (enum end_kind kind = 0; kind < END_KIND_COUNT; kind++)
			add_ends(out, functions, lock, kind, most_ends, width);
	}
}
