// Self and total weights by any grouping of a profile's lines, counting a recursion once.
#pragma once

#include "base/common.h"
#include <profcore/profile.h>

struct total {
	uint32_t group;
	double self, total;
};

// `groups` has an entry below `group_count`, or PC_NO_ROW, for each row of profile->lines. A stack's self
// weight goes to its last line, or with `skips_ungrouped` to the last one that has a group. Returns
// one total for each group, heaviest self first; the caller frees them.
struct total *totals_create(const pc_profile *profile, const pc_value_column *value, const uint32_t *groups,
                            uint32_t group_count, bool skips_ungrouped);
void totals_sort_by_total(struct total *totals, size_t count);
