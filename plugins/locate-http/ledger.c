#include "ledger.h"
#include "base/hash.h"
#include "os/file.h"
#include "os/thread.h"

#define MISS ".miss"
#define DOWNLOAD ".download"

struct download {
	const char *entry, *path;
	uint64_t used_ns, size;
};

struct review {
	const struct ledger *ledger;
	uint64_t owner;
	VEC(struct download) downloads;
	struct arena texts;
};

void ledger_init(struct ledger *ledger, uint64_t size_limit, uint64_t miss_life_ns)
{
	AUTO_FREE char *caches = path_of_cache();
	*ledger = (struct ledger){caches ? path_join(caches, "symbols/ledger") : NULL, size_limit, miss_life_ns};
}

void ledger_deinit(struct ledger *ledger)
{
	free(ledger->folder);
}

static char *entry_path(const struct ledger *ledger, const char *key, const char *kind)
{
	return ledger->folder && key ? text_format("%s/%016" PRIx64 "%s", ledger->folder, hash_text(0, key), kind)
	                             : NULL;
}

static bool write_entry(const struct ledger *ledger, const char *entry, const char *text)
{
	SCOPED(new_file) file = {0};
	pc_error ignored;
	return entry && folder_create(ledger->folder, &ignored) &&
	       new_file_init(&file, entry, NEW_FILE_PRIVATE, &ignored) &&
	       new_file_write(&file, text, strlen(text), &ignored) && new_file_publish(&file, &ignored);
}

static bool is_recent(const struct ledger *ledger, const struct file_info *miss)
{
	return clock_unix_ns() - miss->modified_ns < ledger->miss_life_ns;
}

bool ledger_has_miss(const struct ledger *ledger, const char *url)
{
	AUTO_FREE char *entry = entry_path(ledger, url, MISS);
	struct file_info info;
	return entry && file_info_get(entry, &info) && is_recent(ledger, &info);
}

void ledger_add_miss(const struct ledger *ledger, const char *url)
{
	AUTO_FREE char *entry = entry_path(ledger, url, MISS);
	write_entry(ledger, entry, ""); // a URL may hold a password
}

void ledger_touch(const struct ledger *ledger, const char *path)
{
	AUTO_FREE char *real_path = path_resolve(path);
	AUTO_FREE char *entry = entry_path(ledger, real_path, DOWNLOAD);
	if (entry && file_is_regular(entry))
		write_entry(ledger, entry, real_path);
}

void remove_download(const char *path)
{
	file_remove(path);
	// Every layout ends in ID/FILE. This fails, as it should, if the folder holds anything else.
	AUTO_FREE char *folder = path_folder(path);
	remove(folder);
}

static void review_entry(void *context, const char *name)
{
	struct review *review = context;
	const char *entry = arena_format(&review->texts, "%s/%s", review->ledger->folder, name);
	struct file_info info, file;
	// Under sudo the folder may be someone else's, and their entries must not pick what root removes.
	if (!file_info_get(entry, &info) || info.owner != review->owner)
		return;
	if (text_ends_with(name, MISS) && !is_recent(review->ledger, &info))
		file_remove(entry);
	SCOPED(buffer) path = {0};
	pc_error ignored;
	if (!text_ends_with(name, DOWNLOAD) || !file_read_all(entry, &path, &ignored))
		return;
	AUTO_FREE char *expected = entry_path(review->ledger, buffer_text(&path), DOWNLOAD);
	if (text_equal(entry, expected) && file_info_get(buffer_text(&path), &file))
		vec_push(&review->downloads, (struct download){entry, arena_text(&review->texts, buffer_text(&path)),
		                                               info.modified_ns, file.size});
	else
		file_remove(entry);
}

static int compare_uses(const void *a, const void *b)
{
	return COMPARE(((const struct download *)a)->used_ns, ((const struct download *)b)->used_ns);
}

void ledger_add_download(const struct ledger *ledger, const char *path)
{
	AUTO_FREE char *real_path = path_resolve(path);
	AUTO_FREE char *entry = entry_path(ledger, real_path, DOWNLOAD);
	struct file_info ours;
	if (!write_entry(ledger, entry, real_path) || !file_info_get(entry, &ours))
		return;
	struct review review = {ledger, ours.owner};
	folder_list(ledger->folder, review_entry, &review);
	vec_sort(&review.downloads, compare_uses);
	uint64_t total_size = 0;
	vec_each (download, &review.downloads)
		total_size += download->size;
	vec_each (download, &review.downloads) {
		if (total_size <= ledger->size_limit || text_equal(download->entry, entry))
			continue;
		remove_download(download->path);
		file_remove(download->entry);
		total_size -= download->size;
	}
	vec_deinit(&review.downloads);
	arena_deinit(&review.texts);
}
