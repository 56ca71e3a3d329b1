// Windows cannot replace a view while other threads read it, so a pinned file stays mapped.
#include "os/pinned_file.h"

bool mount_info_get(const char *path, struct mount_info *info)
{
	return false;
}

bool mapped_file_swap_for_copy(struct mapped_file *file)
{
	return false;
}
