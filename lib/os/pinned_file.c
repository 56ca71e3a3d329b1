#include "os/pinned_file.h"

#include "base/hash.h"

enum {
	HEAD_SIZE = 4096, // every format has its ids and its layout there
	LARGEST_EARLY_COPY = 64 << 20,
	MOST_COPIED_EARLY = 128 << 20,
	MOST_COPIED = 1 << 30,
	ROOMY_FACTOR = 16 // a mount with room for this many such files can wait for one to be let go
};

// Memory is the process's, so this is one for the process too.
static _Atomic uint64_t copied_size;

static bool is_same_inode(const struct file_info *a, const struct file_info *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static bool is_found_at(const struct pinned_file *file, const char *path, struct file_info *now)
{
	return path && file_info_get(path, now) && is_same_inode(now, &file->mapped.info);
}

static uint64_t hash_head(const struct pinned_file *file)
{
	return hash_bytes(0, file->mapped.bytes.data, MIN(file->mapped.bytes.size, HEAD_SIZE));
}

// The system, profcore itself or the file's process keeps each of these mounts busy anyway.
static bool may_be_unmounted(const char *path, const char *root)
{
	const char *const lasting[] = {"/", "/usr", ".", root};
	struct mount_info own, other;
	if (!mount_info_get(path, &own))
		return false;
	for (size_t i = 0; i < COUNT_OF(lasting); i++)
		if (lasting[i] && mount_info_get(lasting[i], &other) && other.id == own.id)
			return false;
	return true;
}

bool pinned_file_init(struct pinned_file *file, const char *pin_path, const char *root, const char *path,
                      pc_error *error)
{
	*file = (struct pinned_file){0};
	if (!mapped_file_init(&file->mapped, pin_path, error))
		return false;
	file->head_hash = hash_head(file);
	file->may_be_unmounted = may_be_unmounted(pin_path, root);
	// Our own view comes first, as a root in /proc ends with its process.
	AUTO_FREE char *rooted = root ? text_format("%s%s", root, path) : NULL;
	struct file_info now;
	if (is_found_at(file, path, &now)) {
		file->path = text_copy(path);
	} else if (is_found_at(file, rooted, &now)) {
		file->path = text_copy(rooted);
		file->root = text_copy(root);
	}
	return true;
}

void pinned_file_deinit(struct pinned_file *file)
{
	copied_size -= file->is_copy ? file->mapped.bytes.size : 0;
	mapped_file_deinit(&file->mapped);
	free(file->path);
	free(file->root);
	*file = (struct pinned_file){0};
}

bool pinned_file_was_overwritten(const struct pinned_file *file)
{
	const struct file_info *then = &file->mapped.info;
	struct file_info now;
	if (!file->mapped.bytes.size || file->is_copy)
		return false;
	if (is_found_at(file, file->path, &now))
		return now.modified_ns != then->modified_ns || now.size != then->size;
	return hash_head(file) != file->head_hash;
}

void pinned_file_let_go(struct pinned_file *file)
{
	size_t size = file->mapped.bytes.size;
	if (!size || file->is_copy || copied_size + size > MOST_COPIED || pinned_file_was_overwritten(file))
		return;
	file->is_copy = mapped_file_swap_for_copy(&file->mapped);
	copied_size += file->is_copy ? size : 0;
}

void pinned_file_spare_mount(struct pinned_file *file)
{
	size_t size = file->mapped.bytes.size;
	struct mount_info mount;
	if (size > LARGEST_EARLY_COPY || copied_size + size > MOST_COPIED_EARLY)
		return;
	// A mount with no room at all is one that cannot be written.
	if (file->may_be_unmounted || (file->path && mount_info_get(file->path, &mount) && mount.free_size &&
	                               mount.free_size / ROOMY_FACTOR < size))
		pinned_file_let_go(file);
}

bool pinned_file_is_in_the_way(const struct pinned_file *file)
{
	struct file_info now;
	if (!file->mapped.bytes.size || file->is_copy)
		return false;
	return file->may_be_unmounted ||
	       (!is_found_at(file, file->path, &now) && (!file->root || file_info_get(file->root, &now)));
}

void mapped_file_spare_mount(struct mapped_file *file, const char *path)
{
	if (file->bytes.size && file->bytes.size <= LARGEST_EARLY_COPY && may_be_unmounted(path, NULL))
		mapped_file_swap_for_copy(file);
}
