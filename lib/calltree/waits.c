#include "calltree/waits.h"

#include "base/text.h"
#include "calltree/calltree.h"
#include "calltree/measure.h"

// A thread is idle if it spent this share of its time in one wait, or in its runtime's own. The queue for a
// CPU does not count.
static const double idle_share = 0.95;

// One thread's time in one wait.
struct stay {
	uint32_t thread;
	struct wait_site wait;
};

typedef VEC(struct stay) stays;

static int compare_places(const struct wait_site *a, const struct wait_site *b)
{
	return a->function != b->function ? COMPARE(a->function, b->function)
	       : a->caller != b->caller   ? COMPARE(a->caller, b->caller)
	                                  : COMPARE(a->kind, b->kind);
}

static int compare_stays(const void *left, const void *right)
{
	const struct stay *a = left, *b = right;
	int order = compare_places(&a->wait, &b->wait);
	return order ? order : COMPARE(a->thread, b->thread);
}

static bool is_preempted(const pc_profile *profile, const pc_sample_row *sample)
{
	const pc_frame_row *leaf = &profile->frames[profile->stacks[sample->stack].frame];
	return text_equal(sample_label(profile, sample, PC_LABEL_STATE), "preempted") ||
	       text_equal(profile->functions[profile->lines[leaf->first_line].function].name, "[preempted]");
}

struct wait_site wait_of_sample(struct wait_finder *finder, const pc_sample_row *sample)
{
	struct wait_site wait = wait_find(finder, sample->stack);
	wait.kind = is_preempted(finder->functions->profile, sample) ? WAIT_CPU_QUEUE : wait.kind;
	return wait;
}

// Sorted by place, with one entry for each thread there.
static void collect_stays(stays *all, const struct functions *functions, const int64_t *amounts)
{
	const pc_profile *profile = functions->profile;
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, functions);
	SCOPED(map) rows = {0}; // plus one
	vec_reserve(all, profile->thread_count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (amounts[i] <= 0)
			continue;
		bool is_queued = is_preempted(profile, sample);
		struct map_slot *slot =
			map_insert(&rows, ((uint64_t)sample->thread << 32 | sample->stack) << 1 | is_queued);
		if (!slot->number) {
			vec_push(all, (struct stay){sample->thread, wait_of_sample(&finder, sample)});
			slot->number = all->count;
		}
		amount_add(&all->items[slot->number - 1].wait.amount, amounts[i]);
	}
	vec_sort(all, compare_stays);
	size_t kept_count = 0;
	vec_each (stay, all) {
		if (kept_count && !compare_stays(stay, &all->items[kept_count - 1]))
			amount_add(&all->items[kept_count - 1].wait.amount, stay->wait.amount);
		else
			all->items[kept_count++] = *stay;
	}
	all->count = kept_count;
}

struct thread_time {
	double cpu, blocked, in_runtime;
	const struct stay *longest;
};

static bool has_only_idled(const struct thread_time *time)
{
	if (!time->longest)
		return false;
	const struct wait_site *wait = &time->longest->wait;
	// A thread that is held up by slow I/O still does something between its calls.
	if (wait->kind == WAIT_IO)
		return time->cpu == 0 && (double)wait->amount == time->blocked;
	double at_rest = time->in_runtime + (wait->is_runtimes ? 0 : (double)wait->amount);
	return wait->kind != WAIT_LOCK && at_rest >= idle_share * (time->cpu + time->blocked);
}

static void find_idle_threads(struct waits *waits, struct thread_time *times, const pc_profile *profile,
                              const stays *all)
{
	const pc_value_column *cpu = measure_find(profile, PC_VALUE_CPU);
	for (uint32_t i = 0; cpu && i < profile->sample_count; i++)
		times[profile->samples[i].thread].cpu += (double)cpu->amounts[i];
	vec_each (stay, all) {
		struct thread_time *time = &times[stay->thread];
		if (stay->wait.kind == WAIT_CPU_QUEUE)
			continue;
		time->blocked += (double)stay->wait.amount;
		if (stay->wait.is_runtimes && stay->wait.kind != WAIT_LOCK && stay->wait.kind != WAIT_IO)
			time->in_runtime += (double)stay->wait.amount;
		if (!time->longest || stay->wait.amount > time->longest->wait.amount)
			time->longest = stay;
	}
	// Go's threads rest while its goroutines wait.
	const pc_value_column *parked = measure_find(profile, GOROUTINE_WAIT);
	double active = parked ? (double)parked->total : 0, longest_idle = 0;
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		if (has_only_idled(&times[i]))
			longest_idle = MAX(longest_idle, times[i].blocked);
		else
			active += times[i].cpu + times[i].blocked;
	}
	// Where nothing else happened, what the threads waited for is the answer.
	for (uint32_t i = 0; i < profile->thread_count && active >= longest_idle / 10; i++) {
		waits->is_idle[i] = has_only_idled(&times[i]);
		waits->idle_thread_count += waits->is_idle[i];
	}
}

static void add_stay(struct wait_list *list, const struct stay *stay)
{
	if (!list->count || compare_places(vec_last(list), &stay->wait))
		vec_push(list, stay->wait);
	else
		amount_add(&vec_last(list)->amount, stay->wait.amount);
	vec_last(list)->thread_count++;
}

static int compare_amounts(const void *left, const void *right)
{
	const struct wait_site *a = left, *b = right;
	return a->amount != b->amount ? COMPARE(b->amount, a->amount) : compare_places(a, b);
}

// A thread that sleeps while it holds a lock waits as long as the one that it holds up.
int wait_kind_discount(enum wait_kind kind)
{
	return kind >= WAIT_SLEEP ? 2 : 1;
}

static int compare_importance(const void *left, const void *right)
{
	struct wait_site a = *(const struct wait_site *)left, b = *(const struct wait_site *)right;
	a.amount /= wait_kind_discount(a.kind);
	b.amount /= wait_kind_discount(b.kind);
	return compare_amounts(&a, &b);
}

void waits_init(struct waits *waits, const struct functions *functions, const int64_t *amounts)
{
	const pc_profile *profile = functions->profile;
	*waits = (struct waits){.is_idle = NEW_ARRAY(bool, profile->thread_count)};
	AUTO_FREE struct thread_time *times = NEW_ARRAY(struct thread_time, profile->thread_count);
	stays all = {0};
	collect_stays(&all, functions, amounts);
	find_idle_threads(waits, times, profile, &all);
	vec_each (stay, &all) {
		bool is_idle = waits->is_idle[stay->thread];
		struct wait_list *list = is_idle ? &waits->idle : &waits->ranked;
		amount_add(&list->amount, stay->wait.amount);
		if (!is_idle || stay == times[stay->thread].longest)
			add_stay(list, stay);
	}
	vec_deinit(&all);
	vec_sort(&waits->ranked, compare_importance);
	vec_sort(&waits->idle, compare_amounts);
}

static bool passes_through(const struct functions *functions, uint32_t stack, const char *name)
{
	for (struct stack_walk walk = {functions, stack}; stack_walk_next(&walk);)
		if (text_equal(functions->items[walk.function].name, name))
			return true;
	return false;
}

// Go's reason for parking tells the kind, except that older releases have one reason for locks and groups.
static enum wait_kind goroutine_kind(const struct functions *functions, const pc_sample_row *sample)
{
	const char *state = sample_label(functions->profile, sample, PC_LABEL_STATE);
	if (text_equal(state, "runnable"))
		return WAIT_CPU_QUEUE;
	if (text_equal(state, "IO wait"))
		return passes_through(functions, sample->stack, "internal/poll.(*FD).Accept") ? WAIT_POLL : WAIT_IO;
	if (passes_through(functions, sample->stack, "sync.(*WaitGroup).Wait"))
		return WAIT_CHILD;
	if (!state || text_starts_with(state, "GC "))
		return WAIT_OTHER;
	return strstr(state, "Mutex") || text_equal(state, "semacquire") ? WAIT_LOCK
	       : text_equal(state, "sleep")                              ? WAIT_SLEEP
	                                                                 : WAIT_CONDITION;
}

void waits_init_goroutines(struct waits *waits, const struct functions *functions, const int64_t *amounts)
{
	const pc_profile *profile = functions->profile;
	*waits = (struct waits){.is_idle = NEW_ARRAY(bool, profile->thread_count), .is_of_goroutines = true};
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, functions);
	stays all = {0}; // all the idle goroutines count as thread 1, and the others as thread 0
	double active = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (amounts[i] <= 0)
			continue;
		struct wait_site wait = wait_find(&finder, sample->stack);
		wait.kind = goroutine_kind(functions, sample);
		wait.amount = amounts[i];
		bool is_idle = wait.kind != WAIT_LOCK && wait.kind != WAIT_CPU_QUEUE &&
		               (wait.is_runtimes || sample_label(profile, sample, GOROUTINE_IDLE_LABEL));
		active += is_idle ? 0 : (double)wait.amount;
		vec_push(&all, (struct stay){is_idle, wait});
	}
	vec_sort(&all, compare_stays);
	double duration_ns = (double)MAX(profile->duration_ns, NS_PER_MS);
	vec_each (stay, &all) {
		struct wait_list *list = stay->thread && active >= duration_ns / 10 ? &waits->idle : &waits->ranked;
		amount_add(&list->amount, stay->wait.amount);
		add_stay(list, stay);
	}
	vec_deinit(&all);
	vec_each (wait, &waits->idle) {
		wait->thread_count = (uint32_t)MIN(MAX((double)wait->amount / duration_ns + 0.5, 1), INT32_MAX);
		waits->idle_thread_count += wait->thread_count;
	}
	vec_sort(&waits->ranked, compare_importance);
	vec_sort(&waits->idle, compare_amounts);
}

void waits_deinit(struct waits *waits)
{
	vec_deinit(&waits->ranked);
	vec_deinit(&waits->idle);
	free(waits->is_idle);
}

const char *wait_kind_label(enum wait_kind kind)
{
	static const char *const labels[] = {"other", "lock", "I/O",       "CPU queue",
	                                     "sleep", "poll", "condition", "child"};
	return labels[kind];
}

void wait_add_label(struct buffer *out, const struct functions *functions, const struct wait_site *wait,
                    size_t width)
{
	const struct function *function = &functions->items[wait->function];
	if (wait->caller == NO_ROW) {
		function_add_label(out, function, width);
		return;
	}
	size_t start = out->size;
	text_add_shortened(out, function->name, width * 2 / 3);
	buffer_add_text(out, " <- ");
	size_t room = width - (out->size - start);
	const struct function *caller = &functions->items[wait->caller];
	if (room >= strlen(caller->name) + 20)
		function_add_label(out, caller, room);
	else
		text_add_shortened(out, caller->name, room);
}

void waits_add_idle_line(struct buffer *out, const struct waits *waits, const struct functions *functions,
                         size_t width)
{
	if (!waits->idle_thread_count)
		return;
	SCOPED(buffer) line = {0};
	buffer_format(&line, "%s%" PRIu32 " %s%s only idled, for %s", waits->is_of_goroutines ? "about " : "",
	              waits->idle_thread_count, waits->is_of_goroutines ? "goroutine" : "thread",
	              waits->idle_thread_count == 1 ? "" : "s",
	              amount_format("nanoseconds", (double)waits->idle.amount).text);
	vec_each (wait, &waits->idle) {
		const struct function *function =
			&functions->items[wait->caller == NO_ROW ? wait->function : wait->caller];
		buffer_format(&line, "%s %" PRIu32 " in %s", wait == waits->idle.items ? ":" : ",",
		              wait->thread_count, function->name);
	}
	text_add_shortened(out, buffer_text(&line), width);
}

void waits_add_table(struct buffer *out, const struct waits *waits, const struct functions *functions,
                     size_t most_rows, size_t width)
{
	const struct wait_list *ranked = &waits->ranked;
	if (ranked->count)
		buffer_format(out, "%8s %9s  %-9s  %s\n", "share", "time", "kind",
		              waits->is_of_goroutines ? "goroutines parked in" : "waiting in");
	for (size_t i = 0; i < MIN(ranked->count, most_rows); i++) {
		const struct wait_site *wait = &ranked->items[i];
		double percent = percent_of((double)wait->amount, (double)ranked->amount);
		if (i && percent < 0.5)
			continue;
		size_t start = out->size;
		buffer_format(out, "%7.1f%% %9s  %-9s  ", percent,
		              amount_format("nanoseconds", (double)wait->amount).text, wait_kind_label(wait->kind));
		wait_add_label(out, functions, wait, width - (out->size - start));
		buffer_add_char(out, '\n');
	}
	if (waits->idle_thread_count) {
		buffer_add_text(out, "  ");
		waits_add_idle_line(out, waits, functions, width - 2);
		buffer_add_char(out, '\n');
	}
}
