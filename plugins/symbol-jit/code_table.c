#include "code_table.h"

#define MAX_CODE_SIZE (UINT64_C(256) << 20)

// The codes that share their bounds, oldest first. Sorted ranges form a search tree: the root of any
// stretch is its middle.
struct code_range {
	uint32_t first, count;
	uint64_t subtree_end; // the highest end in the stretch that this is the root of
};

struct search {
	struct code_table *table;
	uint64_t abs_addr, time_ns;
	struct code *current; // the newest that had certainly appeared
	struct code_match match;
};

void code_table_add(struct code_table *table, struct code code)
{
	if (code.end <= code.start || code.end - code.start > MAX_CODE_SIZE || table->codes.count == UINT32_MAX)
		return;
	// A damaged date must not read as "never", which is what UINT64_MAX means in a match.
	code.earliest_ns = MIN(code.earliest_ns, UINT64_MAX - 1);
	code.latest_ns = MIN(code.latest_ns, UINT64_MAX - 1);
	code.order = (uint32_t)table->codes.count;
	vec_push(&table->codes, code);
}

static int compare_age(const struct code *a, const struct code *b)
{
	return a->latest_ns != b->latest_ns ? COMPARE(a->latest_ns, b->latest_ns) : COMPARE(a->order, b->order);
}

static int compare_codes(const void *left, const void *right)
{
	const struct code *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start)
	       : a->end != b->end   ? COMPARE(a->end, b->end)
	                            : compare_age(a, b);
}

static uint64_t build_tree(struct code_table *table, size_t low, size_t high)
{
	if (low == high)
		return 0;
	size_t middle = low + (high - low) / 2;
	struct code_range *root = &table->ranges.items[middle];
	uint64_t left = build_tree(table, low, middle), right = build_tree(table, middle + 1, high);
	return root->subtree_end = MAX(table->codes.items[root->first].end, MAX(left, right));
}

static void build_index(struct code_table *table)
{
	vec_sort(&table->codes, compare_codes);
	table->ranges.count = 0;
	for (uint32_t i = 0; i < table->codes.count; i++) {
		const struct code *code = &table->codes.items[i];
		if (!i || code[-1].start != code->start || code[-1].end != code->end)
			vec_push(&table->ranges, (struct code_range){.first = i});
		vec_last(&table->ranges)->count++;
	}
	build_tree(table, 0, table->ranges.count);
	table->indexed_count = table->codes.count;
}

// Keeps the newest candidate of each name.
static void add_candidate(struct code_match *match, struct code *code)
{
	size_t slot = 0;
	while (slot < match->count && strcmp(match->candidates[slot]->name, code->name) != 0)
		slot++;
	if (slot == MAX_CANDIDATES || (slot < match->count && compare_age(code, match->candidates[slot]) < 0))
		return;
	match->count += slot == match->count;
	for (; slot && compare_age(code, match->candidates[slot - 1]) > 0; slot--)
		match->candidates[slot] = match->candidates[slot - 1];
	match->candidates[slot] = code;
}

static void search_range(struct search *search, struct code *codes, size_t count)
{
	struct code_match *match = &search->match;
	size_t certain = 0;
	for (size_t high = count; certain < high;) {
		size_t middle = certain + (high - certain) / 2;
		if (codes[middle].latest_ns <= search->time_ns)
			certain = middle + 1;
		else
			high = middle;
	}
	if (certain && (!search->current || compare_age(&codes[certain - 1], search->current) > 0))
		search->current = &codes[certain - 1];
	for (size_t i = certain; i < count && match->count < MAX_CANDIDATES; i++) {
		if (codes[i].earliest_ns > search->time_ns) {
			match->until_ns = MIN(match->until_ns, codes[i].earliest_ns);
			break;
		}
		add_candidate(match, &codes[i]);
		match->from_ns = MAX(match->from_ns, codes[i].earliest_ns);
		match->until_ns = MIN(match->until_ns, codes[i].latest_ns);
	}
}

static void search_tree(struct search *search, size_t low, size_t high)
{
	size_t middle = low + (high - low) / 2;
	if (low == high || search->table->ranges.items[middle].subtree_end <= search->abs_addr)
		return;
	const struct code_range *root = &search->table->ranges.items[middle];
	struct code *codes = &search->table->codes.items[root->first];
	search_tree(search, low, middle);
	if (codes->start > search->abs_addr)
		return;
	if (search->abs_addr < codes->end)
		search_range(search, codes, root->count);
	search_tree(search, middle + 1, high);
}

static struct code_match find_at(struct code_table *table, uint64_t abs_addr, uint64_t time_ns)
{
	struct search search = {table, abs_addr, time_ns, .match.until_ns = UINT64_MAX};
	search_tree(&search, 0, table->ranges.count);
	if (search.current) {
		add_candidate(&search.match, search.current);
		search.match.from_ns = MAX(search.match.from_ns, search.current->latest_ns);
	}
	return search.match;
}

struct code_match code_table_find(struct code_table *table, uint64_t abs_addr, uint64_t time_ns)
{
	if (table->indexed_count != table->codes.count)
		build_index(table);
	struct code_match match = find_at(table, abs_addr, time_ns);
	if (match.count || match.until_ns == UINT64_MAX)
		return match;
	// Code may run before it is logged: the JVM, for one, writes its map only at the end.
	match = find_at(table, abs_addr, match.until_ns);
	match.from_ns = 0;
	return match;
}

void code_table_deinit(struct code_table *table)
{
	vec_deinit(&table->codes);
	vec_deinit(&table->ranges);
}
