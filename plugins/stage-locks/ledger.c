#include "ledger.h"

#include "base/text.h"
#include "calltree/locks.h"

enum {
	MOST_HOLDERS = 1 << 14
};

// Long waits come in pieces, which reach back less far than this.
static const uint64_t memory_ns = 4 * NS_PER_SECOND;
// With nobody waiting for longer, the lock may have been released unseen.
static const uint64_t longest_gap_ns = 20 * NS_PER_MS;

// A thread at a place where it releases a lock.
struct holder {
	uint64_t tid;
	const pc_frame *frames;
	uint32_t frame_count, flags;
	double due_ns; // of the wait that is being charged
};

struct wake {
	uint64_t time_ns;
	uint32_t holder, woken_tid;
};

struct lock {
	char *name; // NULL until a thread has waited for it
	VEC(struct wake) wakes;
	double owed_ns;
	uint64_t owed_from_ns, owed_until_ns; // the span of the last piece that is owed
	uint64_t waiter_tid;                  // of that piece
};

static uint32_t intern_holder(struct ledger *ledger, const pc_sample_event *waker)
{
	size_t size = waker->frame_count * sizeof *waker->frames;
	uint64_t hash = hash_bytes(waker->tid, waker->frames, size);
	struct row_search search = row_index_search(&ledger->index, hash);
	for (uint32_t row; row_index_next(&ledger->index, &search, &row);) {
		const struct holder *holder = &ledger->holders.items[row];
		if (holder->tid == waker->tid && holder->frame_count == waker->frame_count &&
		    !memcmp(holder->frames, waker->frames, size))
			return row;
	}
	pc_frame *frames = arena_copy(&ledger->arena, waker->frames, size);
	for (pc_frame *frame = frames; frame < frames + waker->frame_count; frame++)
		if (frame->kind == PC_FRAME_LOCATION)
			frame->location = ledger->sink->hold_location(ledger->sink, frame->location);
	row_index_add(&ledger->index, hash, (uint32_t)ledger->holders.count);
	vec_push(&ledger->holders, (struct holder){waker->tid, frames, waker->frame_count, waker->flags});
	return (uint32_t)ledger->holders.count - 1;
}

static void blame(struct ledger *ledger, const struct lock *lock, const struct holder *holder,
                  double delay_ns, uint64_t time_ns)
{
	pc_value value = {LOCK_DELAY_CAUSED, "nanoseconds", (int64_t)(delay_ns + 0.5)};
	pc_label label = {LOCK_LABEL, lock->name};
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, time_ns),
	                          .flags = holder->flags,
	                          .pid = ledger->pid,
	                          .tid = holder->tid,
	                          .frames = holder->frames,
	                          .frame_count = holder->frame_count,
	                          .values = &value,
	                          .value_count = 1,
	                          .labels = &label,
	                          .label_count = 1};
	if (value.amount)
		ledger->sink->emit(ledger->sink, &sample.header);
}

static void write_off(struct ledger *ledger, struct lock *lock)
{
	if (lock->owed_ns > 0) {
		pc_frame frame = pc_named_frame(ledger->sink, LOCK_NO_RELEASE, PC_CATEGORY_OTHER);
		blame(ledger, lock, &(struct holder){lock->waiter_tid, &frame, 1}, lock->owed_ns, lock->owed_from_ns);
	}
	lock->owed_ns = 0;
}

static void lock_destroy(struct ledger *ledger, struct lock *lock)
{
	write_off(ledger, lock);
	vec_deinit(&lock->wakes);
	free(lock->name);
	free(lock);
}

// The first wake after that time.
static size_t find_wake(const struct lock *lock, uint64_t time_ns)
{
	size_t index = lock->wakes.count;
	while (index && lock->wakes.items[index - 1].time_ns > time_ns)
		index--;
	return index;
}

static void forget_old_wakes(struct ledger *ledger, uint64_t before_ns)
{
	struct map kept = {0};
	map_each (slot, &ledger->locks) {
		struct lock *lock = slot->pointer;
		size_t first = find_wake(lock, before_ns);
		lock->wakes.count -= first;
		if (first)
			memmove(lock->wakes.items, lock->wakes.items + first, lock->wakes.count * sizeof(struct wake));
		if (lock->wakes.count || lock->owed_until_ns > before_ns)
			map_insert(&kept, slot->key)->pointer = lock;
		else
			lock_destroy(ledger, lock);
	}
	map_deinit(&ledger->locks);
	ledger->locks = kept;
}

static struct lock *get_lock(struct ledger *ledger, const struct lock_event *event)
{
	if (event->time_ns > ledger->swept_ns + memory_ns) {
		forget_old_wakes(ledger, event->time_ns - memory_ns);
		ledger->swept_ns = event->time_ns;
	}
	struct map_slot *slot = map_insert(&ledger->locks, event->lock_addr);
	return slot->pointer = slot->pointer ? slot->pointer : NEW(struct lock);
}

void ledger_wake(struct ledger *ledger, const struct lock_event *event, const pc_sample_event *waker)
{
	if (ledger->holders.count >= MOST_HOLDERS)
		ledger_close(ledger);
	struct lock *lock = get_lock(ledger, event);
	uint32_t holder = intern_holder(ledger, waker);
	vec_push(&lock->wakes, (struct wake){event->time_ns, holder, (uint32_t)event->waiter_tid});
	if (event->start_ns > lock->owed_until_ns + longest_gap_ns)
		write_off(ledger, lock);
	blame(ledger, lock, &ledger->holders.items[holder], lock->owed_ns, event->time_ns);
	lock->owed_ns = 0;
}

void ledger_charge(struct ledger *ledger, const struct lock_event *event, int64_t delay_ns)
{
	struct lock *lock = get_lock(ledger, event);
	lock->name = lock->name ? lock->name : text_copy(event->lock_name);
	double scale = (double)delay_ns / (double)(event->time_ns - event->start_ns);
	size_t first = find_wake(lock, event->start_ns), end = first;
	uint64_t charged_ns = event->start_ns;
	for (; end < lock->wakes.count && charged_ns < event->time_ns; end++) {
		const struct wake *wake = &lock->wakes.items[end];
		uint64_t until_ns =
			wake->woken_tid == event->waiter_tid ? event->time_ns : MIN(wake->time_ns, event->time_ns);
		until_ns = MAX(until_ns, charged_ns);
		ledger->holders.items[wake->holder].due_ns += scale * (double)(until_ns - charged_ns);
		charged_ns = until_ns;
	}
	for (size_t i = end; i-- > first;) {
		const struct wake *wake = &lock->wakes.items[i];
		struct holder *holder = &ledger->holders.items[wake->holder];
		blame(ledger, lock, holder, holder->due_ns, wake->time_ns);
		holder->due_ns = 0;
	}
	if (charged_ns < event->time_ns) {
		lock->owed_ns += scale * (double)(event->time_ns - charged_ns);
		lock->owed_from_ns = charged_ns;
		lock->owed_until_ns = event->time_ns;
		lock->waiter_tid = event->waiter_tid;
	}
}

void ledger_close(struct ledger *ledger)
{
	map_each (slot, &ledger->locks)
		lock_destroy(ledger, slot->pointer);
	map_deinit(&ledger->locks);
	vec_each (holder, &ledger->holders)
		for (uint32_t i = 0; i < holder->frame_count; i++)
			if (holder->frames[i].kind == PC_FRAME_LOCATION)
				ledger->sink->release_location(ledger->sink, holder->frames[i].location);
	vec_deinit(&ledger->holders);
	row_index_deinit(&ledger->index);
	arena_deinit(&ledger->arena);
	*ledger = (struct ledger){ledger->sink, ledger->pid};
}
