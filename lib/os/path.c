// The parts of file.h that are the same on every system.
#include "os/file.h"

static bool is_separator(char character)
{
	return character == '/' || (PATH_LIST_SEPARATOR == ';' && character == '\\');
}

bool path_is_absolute(const char *path)
{
	return is_separator(path[0]) || (PATH_LIST_SEPARATOR == ';' && path[0] && path[1] == ':');
}

char *path_join(const char *folder, const char *name)
{
	if (path_is_absolute(name) || !folder[0])
		return text_copy(name);
	return text_format("%s%s%s", folder, is_separator(folder[strlen(folder) - 1]) ? "" : "/", name);
}

char *path_folder(const char *path)
{
	size_t length = strlen(path);
	while (length && !is_separator(path[length - 1]))
		length--;
	return length ? text_copy_n(path, MAX(length - 1, 1)) : text_copy(".");
}

bool file_is_regular(const char *path)
{
	struct file_info info;
	return file_info_get(path, &info) && info.kind == FILE_KIND_REGULAR;
}

bool file_reader_read_all(struct file_reader *reader, struct buffer *out, pc_error *error)
{
	char chunk[16384];
	size_t count;
	do {
		if (!file_reader_read(reader, chunk, sizeof chunk, &count, error))
			return false;
		buffer_add(out, chunk, count);
	} while (count);
	return true;
}

bool file_read_all(const char *path, struct buffer *out, pc_error *error)
{
	struct file_info info;
	if (file_info_get(path, &info) && info.kind != FILE_KIND_REGULAR)
		return fail(error, "%s is not a regular file", path);
	SCOPED(file_reader) reader = {0};
	return file_reader_init(&reader, path, error) &&
	       (file_reader_read_all(&reader, out, error) || fail_within(error, "reading %s", path));
}
