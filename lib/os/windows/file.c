// Looking at, listing and reading files.
#include "os/system.h"
#include "os/windows/win32.h"

// Others stay free to write, rename and delete, as on other systems. Folders open too.
static HANDLE open_existing(const char *path, DWORD access)
{
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	return CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
	                   OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

char *path_resolve(const char *path)
{
	AUTO_CLOSE HANDLE file = open_existing(path, 0);
	if (file == INVALID_HANDLE_VALUE)
		return NULL;
	DWORD capacity = GetFinalPathNameByHandleW(file, NULL, 0, 0) + 1;
	AUTO_FREE wchar_t *resolved = NEW_ARRAY(wchar_t, capacity);
	DWORD length = GetFinalPathNameByHandleW(file, resolved, capacity, 0);
	if (length && length < capacity)
		return path_from_wide(resolved);
	// Some drivers, of RAM disks for one, cannot tell.
	AUTO_FREE wchar_t *absolute = wide_from_path(path);
	return path_from_wide(absolute);
}

char *path_of_cache(void)
{
	const char *caches = system_variable("XDG_CACHE_HOME");
	if (!caches || !path_is_absolute(caches))
		caches = system_variable("LOCALAPPDATA");
	return caches ? path_join(caches, "profcore") : NULL;
}

static uint64_t join_halves(DWORD high, DWORD low)
{
	return (uint64_t)high << 32 | low;
}

static struct file_info info_from(HANDLE file)
{
	BY_HANDLE_FILE_INFORMATION status;
	if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &status))
		return (struct file_info){.kind = FILE_KIND_OTHER};
	uint64_t modified = filetime_ticks(status.ftLastWriteTime);
	return (struct file_info){
		.kind = status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_KIND_FOLDER : FILE_KIND_REGULAR,
		.size = join_halves(status.nFileSizeHigh, status.nFileSizeLow),
		.modified_ns = (MAX(modified, FILETIME_UNIX_EPOCH) - FILETIME_UNIX_EPOCH) * 100,
		.device = status.dwVolumeSerialNumber,
		.inode = join_halves(status.nFileIndexHigh, status.nFileIndexLow),
	};
}

bool path_is_device(const char *path)
{
	// NUL and its like expand to this form too.
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	return wcsncmp(wide, L"\\\\.\\", 4) == 0 && !(wide[4] && wide[5] == L':' && wide[6]);
}

bool file_info_get(const char *path, struct file_info *info)
{
	// Merely opening a named pipe would take up one of its connections.
	if (path_is_device(path)) {
		*info = (struct file_info){.kind = FILE_KIND_OTHER};
		return true;
	}
	AUTO_CLOSE HANDLE file = open_existing(path, 0);
	if (file == INVALID_HANDLE_VALUE)
		return false;
	*info = info_from(file);
	return true;
}

bool file_remove(const char *path)
{
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	return DeleteFileW(wide);
}

// A new folder inherits its parent's permissions, which in a user's profile are private already.
bool file_rename(const char *from, const char *to)
{
	AUTO_FREE wchar_t *wide_from = wide_from_path(from), *wide_to = wide_from_path(to);
	return MoveFileExW(wide_from, wide_to, 0);
}

bool folder_create(const char *path, pc_error *error)
{
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	for (wchar_t *slash = wide; *slash && (slash = wcschr(slash + 1, L'\\'));) {
		*slash = L'\0';
		CreateDirectoryW(wide, NULL); // a failure that matters shows below
		*slash = L'\\';
	}
	if (CreateDirectoryW(wide, NULL))
		return true;
	DWORD reason = GetLastError();
	struct file_info info;
	return (file_info_get(path, &info) && info.kind == FILE_KIND_FOLDER) ||
	       fail(error, "cannot create the folder %s: %s", path, win32_message(reason).text);
}

bool folder_list(const char *path, void (*visit)(void *context, const char *name), void *context)
{
	AUTO_FREE char *pattern = path_join(path, "*");
	AUTO_FREE wchar_t *wide = wide_from_path(pattern);
	WIN32_FIND_DATAW entry;
	HANDLE search = FindFirstFileExW(wide, FindExInfoBasic, &entry, FindExSearchNameMatch, NULL, 0);
	if (search == INVALID_HANDLE_VALUE)
		return GetLastError() == ERROR_FILE_NOT_FOUND; // an empty drive has not even "."
	do {
		AUTO_FREE char *name = text_from_wide(entry.cFileName);
		if (!text_equal(name, ".") && !text_equal(name, ".."))
			visit(context, name);
	} while (FindNextFileW(search, &entry));
	FindClose(search);
	return true;
}

bool mapped_file_init_handle(struct mapped_file *file, HANDLE handle, pc_error *error)
{
	*file = (struct mapped_file){.info = info_from(handle)};
	uint64_t size = file->info.size;
	if (file->info.kind != FILE_KIND_REGULAR)
		return fail(error, "not a regular file");
	if (!size)
		return true;
	AUTO_CLOSE HANDLE mapping =
		CreateFileMappingW(handle, NULL, PAGE_READONLY, (DWORD)(size >> 32), (DWORD)size, NULL);
	void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
	if (!data)
		return fail(error, "%s", win32_message(GetLastError()).text);
	file->bytes = (struct span){data, (size_t)size};
	return true;
}

bool mapped_file_init(struct mapped_file *file, const char *path, pc_error *error)
{
	*file = (struct mapped_file){0};
	if (path_is_device(path))
		return fail(error, "cannot read %s: not a regular file", path);
	AUTO_CLOSE HANDLE handle = open_existing(path, GENERIC_READ);
	if (handle == INVALID_HANDLE_VALUE)
		return fail(error, "cannot read %s: %s", path, win32_message(GetLastError()).text);
	return mapped_file_init_handle(file, handle, error) || fail_within(error, "cannot read %s", path);
}

void mapped_file_deinit(struct mapped_file *file)
{
	if (file->bytes.size)
		UnmapViewOfFile(file->bytes.data);
	*file = (struct mapped_file){0};
}

void mapped_file_evict(struct span part)
{
	// Unlocking pages that are not locked takes them out of the working set.
	if (part.size)
		VirtualUnlock((void *)part.data, part.size);
}

// Windows refuses to shorten a file that is mapped, so there is nothing to guard against.
void mapped_file_guard(void)
{
}

bool mapped_file_shrank(void)
{
	return false;
}

bool file_reader_init(struct file_reader *reader, const char *path, pc_error *error)
{
	HANDLE handle =
		text_equal(path, "-") ? win32_standard_stream(STD_INPUT_HANDLE) : open_existing(path, GENERIC_READ);
	*reader = (struct file_reader){(intptr_t)handle, handle != INVALID_HANDLE_VALUE};
	return reader->is_open || fail(error, "cannot read %s: %s", path, win32_message(GetLastError()).text);
}

bool file_reader_read(struct file_reader *reader, void *bytes, size_t capacity, size_t *count,
                      pc_error *error)
{
	HANDLE handle = (HANDLE)reader->handle;
	DWORD got = 0;
	BOOL done;
	do // in a pipe, nothing means an empty write; its end is an error
		done = ReadFile(handle, bytes, (DWORD)MIN(capacity, LARGEST_TRANSFER), &got, NULL);
	while (done && !got && capacity && GetFileType(handle) == FILE_TYPE_PIPE);
	*count = got;
	return done || GetLastError() == ERROR_BROKEN_PIPE || GetLastError() == ERROR_HANDLE_EOF ||
	       fail(error, "%s", win32_message(GetLastError()).text);
}

void file_reader_deinit(struct file_reader *reader)
{
	if (reader->is_open)
		CloseHandle((HANDLE)reader->handle);
	reader->is_open = false;
}
