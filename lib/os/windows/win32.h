// The Windows API, with what its callers need: UTF-16 text, error messages and scoped handles.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include "os/file.h"
#include <windows.h>

// The caller frees these.
ALLOCATES wchar_t *wide_from_text(const char *text);
ALLOCATES char *text_from_wide(const wchar_t *wide);
// Absolute, and in the form that has no limit on its length where that is needed.
ALLOCATES wchar_t *wide_from_path(const char *path);
// Undoes that form.
ALLOCATES char *path_from_wide(const wchar_t *wide);
// From the kernel's name for a file, such as \Device\HarddiskVolume3\app.exe or \Windows\explorer.exe.
// NULL if there is no such file.
char *path_from_device_path(const char *device_path);

struct win32_message {
	char text[512];
};

// The system's words for an error code: `win32_message(GetLastError()).text`.
struct win32_message win32_message(DWORD code);

// A function that older versions of Windows lack, to be cast to its type; or NULL.
void (*win32_function(const wchar_t *library, const char *name))(void);

// `AUTO_CLOSE HANDLE file = ...;` closes it as it leaves scope, unless it is NULL or invalid.
#define AUTO_CLOSE __attribute__((cleanup(win32_close)))
void win32_close(HANDLE *handle);

// From 1601 to 1970, in a FILETIME's units of 100 ns.
#define FILETIME_UNIX_EPOCH UINT64_C(116444736000000000)

static inline uint64_t filetime_ticks(FILETIME time)
{
	return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

// For one ReadFile or WriteFile.
#define LARGEST_TRANSFER ((size_t)16 << 20)

// Whether it names a pipe, NUL, the console or the like.
bool path_is_device(const char *path);
bool mapped_file_init_handle(struct mapped_file *file, HANDLE handle, pc_error *error);
// A handle of the caller's own for STD_INPUT_HANDLE or the like, or INVALID_HANDLE_VALUE.
HANDLE win32_standard_stream(DWORD which);
// Cuts short the main thread's clock_sleep, once requests_catch has run.
void requests_wake(void);
