#include "series.h"

#include "base/vec.h"
#include "os/file.h"
#include <time.h>

static bool has_field(const char *text)
{
	return strstr(text, "%n") || strstr(text, "%t");
}

char *series_pattern(const char *path, size_t extension_length, pc_error *error)
{
	AUTO_FREE char *folder = path_folder(path);
	if (has_field(folder)) {
		error_set(error, "%s has %%n or %%t in a folder's name; move it into the file's name", path);
		return NULL;
	}
	struct file_info info;
	if (has_field(path) || text_equal(path, "-") ||
	    (file_info_get(path, &info) && info.kind == FILE_KIND_OTHER))
		return text_copy(path);
	size_t stem_length = strlen(path) - extension_length;
	return text_format("%.*s-%%n%s", (int)stem_length, path, path + stem_length);
}

// 20260131T235959Z, which sorts by time and suits every file system.
static void add_time(struct buffer *out, uint64_t unix_time_ns, bool with_milliseconds)
{
	char text[32];
	time_t seconds = (time_t)(unix_time_ns / NS_PER_SECOND);
	buffer_add(out, text, strftime(text, sizeof text, "%Y%m%dT%H%M%S", gmtime(&seconds)));
	if (with_milliseconds)
		buffer_format(out, ".%03u", (unsigned)(unix_time_ns / NS_PER_MS % 1000));
	buffer_add_char(out, 'Z');
}

char *series_path(const char *pattern, uint64_t number, uint64_t unix_time_ns, uint64_t every_ns)
{
	struct buffer path = {0};
	for (const char *at = pattern; *at; at++) {
		if (at[0] == '%' && at[1] == 'n')
			buffer_format(&path, "%" PRIu64, number);
		else if (at[0] == '%' && at[1] == 't')
			add_time(&path, unix_time_ns, every_ns < NS_PER_SECOND);
		else {
			buffer_add_char(&path, *at);
			continue;
		}
		at++;
	}
	return buffer_take(&path);
}

static bool fits(const char *name, const char *pattern, uint64_t *number)
{
	static const char digits[] = "0123456789";
	while (*pattern) {
		if (text_starts_with(pattern, "%n") && text_read_number(&name, 10, number)) {
			pattern += 2;
		} else if (text_starts_with(pattern, "%t") && strspn(name, digits) == 8 && name[8] == 'T' &&
		           strspn(name + 9, digits) == 6 && name[9 + strspn(name + 9, "0123456789.")] == 'Z') {
			name = strchr(name, 'Z') + 1;
			pattern += 2;
		} else if (*name++ != *pattern++) {
			return false;
		}
	}
	return !*name;
}

struct member {
	char *path;
	struct file_info info;
};

struct listing {
	const char *folder, *pattern;
	VEC(struct member) members;
	uint64_t last_number;
};

static void take_number(void *context, const char *name)
{
	struct listing *listing = context;
	uint64_t number = 0;
	// Numbers beyond that are not ours, and counting on from them could wrap around.
	if (fits(name, listing->pattern, &number) && number < INT64_MAX)
		listing->last_number = MAX(listing->last_number, number);
}

uint64_t series_last_number(const char *pattern)
{
	AUTO_FREE char *folder = path_folder(pattern);
	struct listing listing = {folder, text_file_name(pattern)};
	folder_list(folder, take_number, &listing);
	return listing.last_number;
}

static void consider(void *context, const char *name)
{
	struct listing *listing = context;
	uint64_t number;
	if (!fits(name, listing->pattern, &number))
		return;
	struct member member = {path_join(listing->folder, name)};
	if (file_info_get(member.path, &member.info) && member.info.kind == FILE_KIND_REGULAR)
		vec_push(&listing->members, member);
	else
		free(member.path);
}

// Files written within one clock tick go by their numbers.
static int compare_newest_first(const void *a, const void *b)
{
	const struct member *x = a, *y = b;
	if (x->info.modified_ns != y->info.modified_ns)
		return COMPARE(y->info.modified_ns, x->info.modified_ns);
	return strlen(x->path) != strlen(y->path) ? COMPARE(strlen(y->path), strlen(x->path))
	                                          : strcmp(y->path, x->path);
}

void series_prune(const char *pattern, const char *newest, uint64_t most_files, uint64_t most_bytes)
{
	if ((!most_files && !most_bytes) || !has_field(pattern))
		return;
	AUTO_FREE char *folder = path_folder(pattern);
	struct listing listing = {folder, text_file_name(pattern)};
	folder_list(folder, consider, &listing);
	vec_sort(&listing.members, compare_newest_first);
	uint64_t files = 0, bytes = 0;
	vec_each (member, &listing.members) {
		files++;
		bytes += member->info.size;
		bool is_beyond = (most_files && files > most_files) || (most_bytes && bytes > most_bytes);
		if (is_beyond && !text_equal(text_file_name(member->path), text_file_name(newest)))
			file_remove(member->path);
		free(member->path);
	}
	vec_deinit(&listing.members);
}
