#include "run.h"

void run_init(struct run *run)
{
	*run = (struct run){0};
	log_init(&run->log);
	catalog_init(&run->catalog);
	roster_init(&run->roster, &run->log, &run->settings, host_table());
	code_init(&run->code, &run->plans.symbols, &run->roster);
}

bool run_configure(struct run *run, pc_error *error)
{
	if (!plans_init(&run->plans, &run->settings, &run->log, error) || !roster_fill(&run->roster, error))
		return false;
	run->maker = (struct profile_maker){&run->plans.profile, &run->code,
	                                    roster_team(&run->roster, PC_INSPECTOR), &run->log};
	return true;
}

void run_deinit(struct run *run)
{
	code_close_symbols(&run->code);
	roster_deinit(&run->roster);
	code_deinit(&run->code);
	settings_deinit(&run->settings);
	catalog_deinit(&run->catalog);
	log_deinit(&run->log);
}
