// A process's native allocations. One thread's table may hold those of others, and each is replayed while its
// own thread lives.
#include "heap/values.h"
#include "replay.h"
#include "roundtrip/roundtrip.h"

static bool has_frees(const struct track *track)
{
	return track->tables.columns[ALLOCATION_ADDRESS].count;
}

static void add_blocks(struct allocations *allocations, const struct track *track)
{
	const struct tables *tables = &track->tables;
	SCOPED(map) live = {0}; // by address
	for (int64_t row = 0; (size_t)row < tables->columns[ALLOCATION_WEIGHT].count; row++) {
		int64_t tid = cell(tables, ALLOCATION_THREAD, row), address = cell(tables, ALLOCATION_ADDRESS, row);
		struct map_slot *slot = map_find(&live, (uint64_t)address);
		if (cell(tables, ALLOCATION_WEIGHT, row) >= 0) {
			map_insert(&live, (uint64_t)address)->number = allocations->blocks.count;
			vec_push(&allocations->blocks,
			         (struct block){tid < 0 ? id_number(track->tid) : (uint64_t)tid, track, row, ABSENT});
		} else if (slot && has_frees(track)) {
			allocations->blocks.items[slot->number].free_ns = held_time(cell(tables, ALLOCATION_TIME, row));
			map_remove(&live, (uint64_t)address);
		}
	}
}

static int compare_blocks(const void *a, const void *b)
{
	const struct block *first = a, *second = b;
	return first->tid != second->tid       ? COMPARE(first->tid, second->tid)
	       : first->track != second->track ? COMPARE(first->track, second->track)
	                                       : COMPARE(first->row, second->row);
}

void allocations_init(struct allocations *allocations, const struct step *steps, size_t count)
{
	*allocations = (struct allocations){0};
	for (size_t i = 0; i < count; i++)
		if (has_allocations(steps[i].track))
			add_blocks(allocations, steps[i].track);
	vec_sort(&allocations->blocks, compare_blocks);
	for (size_t i = allocations->blocks.count; i--;)
		map_insert(&allocations->next, allocations->blocks.items[i].tid)->number = i;
}

void allocations_deinit(struct allocations *allocations)
{
	vec_deinit(&allocations->blocks);
	map_deinit(&allocations->next);
}

static void weigh_block(const struct replay *replay, const struct block *block, pc_sample_event *sample,
                        pc_value *values)
{
	const struct own_facts *own = &replay->document->own;
	const struct own_columns *columns = &block->track->own_allocations;
	int64_t size = cell(&block->track->tables, ALLOCATION_WEIGHT, block->row);
	if (!own->is_present || !columns->values.count) {
		sample_add_value(sample, values, (pc_value){HEAP_ALLOC_SPACE, "bytes", size});
		if (has_frees(block->track))
			sample_add_value(sample, values, (pc_value){HEAP_INUSE_SPACE, "bytes", size});
		return;
	}
	for (size_t i = 0; i < own_value_count(own); i++)
		if (own_column(columns, i))
			add_own_value(own, i, column_at(own_column(columns, i), block->row), sample, values);
	add_own_labels(own, column_at(&columns->labels, block->row), sample);
}

static bool emit_block(struct replay *replay, const struct block *block, pc_error *error)
{
	const struct tables *tables = &block->track->tables;
	pc_value values[MAX_OWN_VALUES];
	uint64_t time_ns = event_time(replay, cell(tables, ALLOCATION_TIME, block->row));
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, time_ns), .pid = replay->pid,
	                          .tid = block->tid, .values = values,
	                          .held_address = has_frees(block->track) ? ++replay->block_count : 0};
	weigh_block(replay, block, &sample, values);
	if (!stacks_emit(&replay->shared_stacks, cell(tables, ALLOCATION_STACK, block->row), sample, error))
		return false;
	pc_release_event release = {
		PC_EVENT(pc_release_event, PC_EVENT_RELEASE, event_time(replay, block->free_ns)), replay->pid,
		sample.held_address};
	if (block->free_ns != ABSENT)
		replay->sink->emit(replay->sink, &release.header);
	return true;
}

bool emit_allocations(struct replay *replay, uint64_t tid, int64_t end_ns, pc_error *error)
{
	struct allocations *allocations = &replay->allocations;
	struct map_slot *next = map_find(&allocations->next, tid);
	for (; next && next->number < allocations->blocks.count; next->number++) {
		const struct block *block = &allocations->blocks.items[next->number];
		if (block->tid != tid ||
		    (end_ns != ABSENT && cell(&block->track->tables, ALLOCATION_TIME, block->row) > end_ns))
			break;
		if (!emit_block(replay, block, error))
			return false;
	}
	return true;
}

bool emit_remaining_allocations(struct replay *replay, pc_error *error)
{
	vec_each (block, &replay->allocations.blocks)
		if (!emit_allocations(replay, block->tid, ABSENT, error))
			return false;
	return true;
}
