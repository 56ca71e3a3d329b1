#include "os/pinned_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

bool mount_info_get(const char *path, struct mount_info *info)
{
	struct statvfs system;
	struct stat status;
	if (statvfs(path, &system) != 0 || stat(path, &status) != 0)
		return false;
	*info = (struct mount_info){system.f_fsid ? system.f_fsid : (uint64_t)status.st_dev,
	                            (uint64_t)system.f_bavail * system.f_frsize};
#ifdef STATX_MNT_ID
	// Only this tells a bind mount from its source.
	struct statx more;
	if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &more) == 0 && (more.stx_mask & STATX_MNT_ID))
		info->id = more.stx_mnt_id;
#endif
	return true;
}

// The copy is a file too, so that one call swaps it in under its readers, and mapped_file_evict is safe.
bool mapped_file_swap_for_copy(struct mapped_file *file)
{
	SCOPED(new_file) copy = {0};
	pc_error ignored;
#ifdef MFD_CLOEXEC
	int descriptor = memfd_create("profcore", MFD_CLOEXEC);
	copy = (struct new_file){descriptor, text_copy("a copy"), .is_open = descriptor >= 0};
#else
	new_file_init_scratch(&copy, &ignored);
#endif
	return copy.is_open && new_file_write(&copy, file->bytes.data, file->bytes.size, &ignored) &&
	       mmap((void *)file->bytes.data, file->bytes.size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
	            (int)copy.handle, 0) != MAP_FAILED;
}
