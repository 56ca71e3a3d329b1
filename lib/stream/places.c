#include "places.h"

#include "os/file.h"
#include "series.h"

// NULL when its folder is missing.
static char *landing_of(const char *path)
{
	AUTO_FREE char *target = path_follow_own_links(path);
	AUTO_FREE char *folder = path_folder(target);
	AUTO_FREE char *resolved = path_resolve(folder);
	return resolved ? path_join(resolved, text_file_name(target)) : NULL;
}

bool place_is_same(const char *output, const char *other)
{
	AUTO_FREE char *landing = landing_of(output);
	AUTO_FREE char *other_landing = landing_of(other);
	AUTO_FREE char *other_file = file_is_regular(other) ? path_resolve(other) : NULL;
	return landing && !text_equal(output, "-") &&
	       (text_equal(landing, other_landing) || text_equal(landing, other_file));
}

bool place_check(const char *path, pc_error *error)
{
	// Opening and closing a FIFO would tell its reader that the data has ended.
	struct file_info info;
	SCOPED(new_file) trial = {0};
	if ((file_info_get(path, &info) && info.kind == FILE_KIND_OTHER) ||
	    new_file_init(&trial, path, NEW_FILE_FOR_CALLER, error))
		return true;
	AUTO_FREE char *folder = path_folder(trial.path);
	return fail(error, "%s; %schoose another path with -o", error->message,
	            file_info_get(folder, &info) ? "" : "create its folder, or ");
}

bool place_clear(const char *path, char **kept_path, pc_error *error)
{
	if (!file_is_regular(path))
		return true;
	const char *name = text_file_name(path), *extension = name + 1 + strcspn(name + 1, ".");
	int stem_length = (int)(extension - path);
	AUTO_FREE char *pattern = text_format("%.*s.%%n%s", stem_length, path, extension);
	*kept_path =
		text_format("%.*s.%" PRIu64 "%s", stem_length, path, series_last_number(pattern) + 1, extension);
	if (file_rename(path, *kept_path))
		return true;
	free(*kept_path);
	*kept_path = NULL;
	return fail(error, "cannot keep the earlier %s under another name; move it, or choose a path with -o",
	            path);
}
