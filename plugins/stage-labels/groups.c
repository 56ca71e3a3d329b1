#include "groups.h"

#include "os/file.h"
#include <dirent.h>
#include <mntent.h>

enum {
	DEEPEST = 16,
	MOST_GROUPS = 1 << 16
};

// Samples name the hierarchy that has the perf_event controller. That is version 2's, unless version 1 mounts
// it.
static char *find_root(void)
{
	char *root = NULL, line[4096];
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	for (struct mntent mount; mounts && getmntent_r(mounts, &mount, line, sizeof line);) {
		if (text_equal(mount.mnt_type, "cgroup") ? hasmntopt(&mount, "perf_event") != NULL
		                                         : text_equal(mount.mnt_type, "cgroup2") && !root) {
			free(root);
			root = text_copy(mount.mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root ? root : text_copy("");
}

// A group's id is its folder's inode.
static void scan(struct groups *groups, const char *path, unsigned depth)
{
	AUTO_FREE char *whole = text_format("%s%s", groups->root, path);
	DIR *folder = depth < DEEPEST ? opendir(whole) : NULL;
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".."))
			continue;
		bool is_self = text_equal(entry->d_name, ".");
		struct map_slot *slot = map_insert(&groups->paths, entry->d_ino);
		if (!slot->pointer)
			slot->pointer = is_self ? arena_text(&groups->arena, path)
			                        : arena_format(&groups->arena, "%s/%s", path, entry->d_name);
		if (!is_self)
			scan(groups, slot->pointer, depth + 1);
	}
	if (folder)
		closedir(folder);
}

const char *groups_path(struct groups *groups, uint64_t id)
{
	if (map_find(&groups->paths, id))
		return map_pointer(&groups->paths, id);
	if (groups->paths.count > MOST_GROUPS)
		groups_deinit(groups);
	groups->root = groups->root ? groups->root : find_root();
	if (*groups->root)
		scan(groups, "", 0);
	// One that is not there now never will be, and is not looked for again.
	return map_insert(&groups->paths, id)->pointer;
}

void groups_deinit(struct groups *groups)
{
	free(groups->root);
	map_deinit(&groups->paths);
	arena_deinit(&groups->arena);
	*groups = (struct groups){0};
}
