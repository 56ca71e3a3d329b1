#include "viewers.h"

#include "os/system.h"

static enum serving serving_of(const struct destinations *destinations)
{
	enum serving serving = destinations->plan->serving;
	return serving == SERVING_IF_WRITTEN && destinations->every_ns ? SERVING_NEVER : serving;
}

struct instance *viewers_find(const struct destinations *destinations, const char *path)
{
	enum serving serving = serving_of(destinations);
	vec_each (viewer, roster_team(destinations->roster, PC_VIEWER))
		if (path ? serving != SERVING_NEVER && plugin_match_extension((*viewer)->section->plugin, path)
		         : serving == SERVING_ALWAYS)
			return *viewer;
	return NULL;
}

bool viewers_check(const struct destinations *destinations, pc_error *error)
{
	enum serving serving = serving_of(destinations);
	if (serving == SERVING_ALWAYS && !viewers_find(destinations, NULL))
		return fail(error, "there is no viewer to serve with; see `profcore plugins`, or give --save-only");
	vec_each (viewer, roster_team(destinations->roster, PC_VIEWER)) {
		const struct section *section = (*viewer)->section;
		bool is_set_up = section->rank_in_ini || section_has_origin(section, ORIGIN_COMMAND_LINE);
		if ((serving == SERVING_ALWAYS || (serving == SERVING_IF_WRITTEN && is_set_up)) &&
		    !instance_start(*viewer, error))
			return false;
	}
	return true;
}

void viewers_serve(const struct destinations *destinations, const pc_profile *profile)
{
	struct instance *viewer = NULL;
	const char *path = NULL;
	vec_each (destination, &destinations->list) {
		if (!viewer && !destinations->every_ns && destination->was_written && destination->path &&
		    file_is_regular(destination->path)) {
			viewer = viewers_find(destinations, destination->path);
			path = viewer ? destination->path : NULL;
		}
	}
	const instances *viewers = roster_team(destinations->roster, PC_VIEWER);
	if (!viewer && destinations->serves_input && serving_of(destinations) != SERVING_NEVER && viewers->count)
		viewer = viewers->items[0];
	viewer = viewer ? viewer : viewers_find(destinations, NULL);
	if (!viewer || requests_interrupted())
		return;
	pc_error error = {"it gave no reason"};
	if (!instance_start(viewer, &error) || !viewer->call->viewer.serve(viewer->self, profile, path, &error))
		log_failure(destinations->roster->log, &error);
}
