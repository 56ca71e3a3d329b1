#include "os/windows/win32.h"

#include <wchar.h>

#define LONG_PREFIX "\\\\?\\"
#define LONG_NETWORK_PREFIX LONG_PREFIX "UNC\\"

wchar_t *wide_from_text(const char *text)
{
	int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
	wchar_t *wide = NEW_ARRAY(wchar_t, (size_t)length + 1);
	MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
	return wide;
}

char *text_from_wide(const wchar_t *wide)
{
	struct buffer text = {0};
	text_add_utf16(&text, (struct span){(const uint8_t *)wide, wcslen(wide) * sizeof *wide}, false);
	return buffer_take(&text);
}

wchar_t *wide_from_path(const char *path)
{
	AUTO_FREE wchar_t *given = wide_from_text(path);
	DWORD capacity = GetFullPathNameW(given, 0, NULL, NULL);
	AUTO_FREE wchar_t *full = NEW_ARRAY(wchar_t, (size_t)capacity + 1);
	DWORD length = capacity ? GetFullPathNameW(given, capacity, full, NULL) : 0;
	if (!length || length >= capacity)
		return wide_from_text(path);
	AUTO_FREE char *text = text_from_wide(full);
	// A folder's limit is 12 short of MAX_PATH.
	if (length < MAX_PATH - 12 || text_starts_with(text, LONG_PREFIX) || text_starts_with(text, "\\\\.\\"))
		return wide_from_text(text);
	const char *server = text_after(text, "\\\\");
	AUTO_FREE char *prefixed =
		server ? text_format(LONG_NETWORK_PREFIX "%s", server) : text_format(LONG_PREFIX "%s", text);
	return wide_from_text(prefixed);
}

char *path_from_wide(const wchar_t *wide)
{
	AUTO_FREE char *text = text_from_wide(wide);
	const char *server = text_after(text, LONG_NETWORK_PREFIX), *local = text_after(text, LONG_PREFIX);
	if (server)
		return text_format("\\\\%s", server);
	return text_format("%s", local && local[0] && local[1] == ':' ? local : text);
}

struct win32_message win32_message(DWORD code)
{
	struct win32_message message;
	wchar_t wide[160];
	DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
	DWORD length = FormatMessageW(flags, NULL, code, 0, wide, COUNT_OF(wide), NULL);
	while (length && wcschr(L". \r\n", wide[length - 1]))
		length--;
	wide[length] = L'\0';
	AUTO_FREE char *text = length ? text_from_wide(wide) : text_format("Windows error %lu", code);
	snprintf(message.text, sizeof message.text, "%s", text);
	return message;
}

void (*win32_function(const wchar_t *library, const char *name))(void)
{
	HMODULE module = GetModuleHandleW(library);
	return module ? (void (*)(void))GetProcAddress(module, name) : NULL;
}

void win32_close(HANDLE *handle)
{
	DWORD reason = GetLastError();
	if (*handle && *handle != INVALID_HANDLE_VALUE)
		CloseHandle(*handle);
	*handle = NULL;
	SetLastError(reason);
}

HANDLE win32_standard_stream(DWORD which)
{
	HANDLE self = GetCurrentProcess(), stream = GetStdHandle(which), copy;
	// INVALID_HANDLE_VALUE also stands for this process, and so would duplicate.
	if (stream != INVALID_HANDLE_VALUE &&
	    DuplicateHandle(self, stream, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
		return copy;
	return INVALID_HANDLE_VALUE;
}

// The kernel leaves the device out for some files of the drive that Windows is on.
static char *path_on_system_drive(const char *rest)
{
	char windows[MAX_PATH] = "";
	GetSystemWindowsDirectoryA(windows, sizeof windows);
	AUTO_FREE char *on_drive = text_format("%.2s%s", windows, rest);
	return rest[0] == '\\' && windows[0] ? path_resolve(on_drive) : NULL;
}

char *path_from_device_path(const char *device_path)
{
	const char *ordinary = text_after(device_path, "\\??\\");
	AUTO_FREE char *reachable = ordinary ? text_format(LONG_PREFIX "%s", ordinary)
	                                     : text_format(LONG_PREFIX "GLOBALROOT%s", device_path);
	char *path = path_resolve(reachable);
	// Wine has no GLOBALROOT for files, and needs the device's drive letter.
	for (char drive[] = "A:"; !path && drive[0] <= 'Z'; drive[0]++) {
		char device[MAX_PATH];
		const char *rest =
			QueryDosDeviceA(drive, device, sizeof device) ? text_after(device_path, device) : NULL;
		AUTO_FREE char *on_drive = rest && *rest == '\\' ? text_format("%s%s", drive, rest) : NULL;
		path = on_drive ? path_resolve(on_drive) : NULL;
	}
	return path ? path : path_on_system_drive(device_path);
}
