// Systems without namespaces, where a pin is only a path.
#include "target.h"
#ifndef _WIN32
#include <unistd.h>
#endif

static bool pin_path(struct pin *pin, const char *path, enum file_kind kind)
{
	if (!file_info_get(path, &pin->info) || pin->info.kind != kind)
		return false;
	pin->path = text_copy(path);
	return true;
}

bool pin_file(struct pin *pin, const struct pin *folder, const char *name)
{
	AUTO_FREE char *path = folder->path ? path_join(folder->path, name) : NULL;
	return path && pin_path(pin, path, FILE_KIND_REGULAR);
}

bool pin_folder(struct pin *pin, uint64_t pid, const char *path)
{
	return pin_path(pin, path, FILE_KIND_FOLDER);
}

void pin_deinit(struct pin *pin)
{
	free(pin->path);
	*pin = (struct pin){0};
}

bool target_read(struct target *target, uint64_t pid)
{
	return false;
}

uint64_t target_our_user(void)
{
#ifdef _WIN32
	return 0; // as file_info gives for every file
#else
	return geteuid();
#endif
}
