#include "generated/sites.h"

enum {
	MOST_SITES = 1 << 15
};

struct code_site *code_sites_at(struct code_sites *sites, uint64_t pc)
{
	if (sites->rows.count == MOST_SITES) {
		sites->rows.count = 0;
		map_deinit(&sites->by_pc);
	}
	struct map_slot *slot = map_insert(&sites->by_pc, pc);
	if (!slot->number) {
		vec_push(&sites->rows, (struct code_site){0});
		slot->number = sites->rows.count;
	}
	return &sites->rows.items[slot->number - 1];
}

void code_sites_deinit(struct code_sites *sites)
{
	vec_deinit(&sites->rows);
	map_deinit(&sites->by_pc);
}
