// Writing files that appear whole or not at all.
#include "os/system.h"
#include "os/windows/win32.h"
#include <sddl.h>

static char *random_name_in(const char *folder)
{
	uint64_t random = 0;
	system_random(&random, sizeof random); // CREATE_NEW keeps a weak name safe
	return text_format("%s/.profcore-%016" PRIx64 ".tmp", folder, random);
}

static bool cannot_write(const struct new_file *file, DWORD reason, pc_error *error)
{
	return fail(error, "cannot write %s: %s", file->path, win32_message(reason).text);
}

// Permissions for this user alone, to be released with LocalFree; or NULL.
static PSECURITY_DESCRIPTOR private_permissions(void)
{
	AUTO_CLOSE HANDLE token = NULL;
	union {
		TOKEN_USER user;
		uint8_t room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
	} identity;
	DWORD size;
	char *user;
	if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token) ||
	    !GetTokenInformation(token, TokenUser, &identity, sizeof identity, &size) ||
	    !ConvertSidToStringSidA(identity.user.User.Sid, &user))
		return NULL;
	AUTO_FREE char *rule = text_format("D:P(A;;FA;;;%s)", user);
	LocalFree(user);
	PSECURITY_DESCRIPTOR permissions = NULL;
	ConvertStringSecurityDescriptorToSecurityDescriptorA(rule, SDDL_REVISION_1, &permissions, NULL);
	return permissions;
}

static bool take_handle(struct new_file *file, HANDLE handle, pc_error *error)
{
	file->handle = (intptr_t)handle;
	file->is_open = handle != INVALID_HANDLE_VALUE;
	return file->is_open || cannot_write(file, GetLastError(), error);
}

static bool open_unpublished(struct new_file *file, bool is_private, DWORD attributes, pc_error *error)
{
	AUTO_FREE char *folder = path_folder(file->path);
	file->temporary_path = random_name_in(folder);
	AUTO_FREE wchar_t *wide = wide_from_path(file->temporary_path);
	SECURITY_ATTRIBUTES security = {sizeof security, is_private ? private_permissions() : NULL, FALSE};
	if (is_private && !security.lpSecurityDescriptor)
		return cannot_write(file, GetLastError(), error);
	// FILE_SHARE_DELETE is what lets it be renamed while it is open.
	HANDLE handle = CreateFileW(wide, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE,
	                            &security, CREATE_NEW, attributes, NULL);
	bool opened = take_handle(file, handle, error);
	LocalFree(security.lpSecurityDescriptor);
	return opened;
}

// Windows has no cheap way to tell who made a link, so each is replaced.
char *path_follow_own_links(const char *path)
{
	return text_copy(path);
}

bool new_file_init(struct new_file *file, const char *path, unsigned flags, pc_error *error)
{
	*file = (struct new_file){.path = text_copy(path)};
	file->is_published = text_equal(path, "-") || path_is_device(path);
	if (text_equal(path, "-"))
		return take_handle(file, win32_standard_stream(STD_OUTPUT_HANDLE), error);
	if (file->is_published) {
		AUTO_FREE wchar_t *wide = wide_from_path(path);
		return take_handle(
			file, CreateFileW(wide, GENERIC_WRITE, FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL), error);
	}
	struct file_info old;
	if (file_info_get(path, &old) && old.kind == FILE_KIND_FOLDER)
		return fail(error, "cannot write %s: it is a folder", path);
	// Said now, rather than when the recording is over. A colon would name a hidden stream.
	if (strpbrk(text_file_name(path[0] && path[1] == ':' ? path + 2 : path), "<>:\"|?*"))
		return fail(error, "cannot write %s: Windows allows none of <>:\"|?* in a file's name", path);
	return open_unpublished(file, flags & NEW_FILE_PRIVATE, FILE_ATTRIBUTE_NORMAL, error);
}

bool new_file_init_scratch(struct new_file *file, pc_error *error)
{
	wchar_t wide[MAX_PATH + 2] = L".";
	GetTempPathW(COUNT_OF(wide), wide);
	AUTO_FREE char *folder = text_from_wide(wide);
	*file = (struct new_file){.path = random_name_in(folder)};
	return open_unpublished(file, true, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, error);
}

bool new_file_write(struct new_file *file, const void *bytes, size_t size, pc_error *error)
{
	for (const char *at = bytes; size;) {
		DWORD written;
		if (!WriteFile((HANDLE)file->handle, at, (DWORD)MIN(size, LARGEST_TRANSFER), &written, NULL))
			return cannot_write(file, GetLastError(), error);
		at += written;
		size -= written;
	}
	return true;
}

bool new_file_sync(struct new_file *file, pc_error *error)
{
	// Pipes and consoles have nothing to sync.
	HANDLE handle = (HANDLE)file->handle;
	return GetFileType(handle) != FILE_TYPE_DISK || FlushFileBuffers(handle) ||
	       cannot_write(file, GetLastError(), error);
}

bool new_file_publish(struct new_file *file, pc_error *error)
{
	enum {
		ATTEMPTS = 10,
		PAUSE_MS = 50
	};
	if (file->is_published)
		return true;
	AUTO_FREE wchar_t *from = wide_from_path(file->temporary_path), *to = wide_from_path(file->path);
	for (unsigned attempt = 1; !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING); attempt++) {
		// Virus scanners and indexers hold files for a moment.
		DWORD reason = GetLastError();
		if (reason != ERROR_ACCESS_DENIED && reason != ERROR_SHARING_VIOLATION)
			return cannot_write(file, reason, error);
		if (attempt == ATTEMPTS)
			return fail(error, "cannot replace %s: %s; close any program that has it open", file->path,
			            win32_message(reason).text);
		Sleep(PAUSE_MS);
	}
	file->is_published = true;
	return true;
}

bool new_file_map(struct new_file *file, struct mapped_file *mapped, pc_error *error)
{
	return mapped_file_init_handle(mapped, (HANDLE)file->handle, error);
}

void new_file_deinit(struct new_file *file)
{
	if (file->is_open) {
		CloseHandle((HANDLE)file->handle);
		if (file->temporary_path && !file->is_published)
			file_remove(file->temporary_path);
	}
	free(file->path);
	free(file->temporary_path);
	*file = (struct new_file){0};
}
