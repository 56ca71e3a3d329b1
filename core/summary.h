// What a run found, on standard error.
#pragma once

#include "log.h"

// The totals and the hottest functions.
void summary_print(struct log *log, const pc_profile *profile);
void summary_print_notes(struct log *log, const pc_profile *profile);
