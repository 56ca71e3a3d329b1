#include "os/system.h"

#include "base/vec.h"
#include "os/windows/win32.h"
#include <bcrypt.h>
#include <fcntl.h>
#include <io.h>
#include <signal.h>
#include <wchar.h>

// The C runtime's own parser of the command line, which no header declares.
int __wgetmainargs(int *count, wchar_t ***arguments, wchar_t ***environment, int expand_wildcards,
                   int *startup_info);

// Console handlers can reach only globals, and these settings are the process's own anyway.
static UINT original_code_page;
static HANDLE main_thread;
static _Atomic unsigned stop_count;
static _Atomic int stop_signal;
static INIT_ONCE environment_once = INIT_ONCE_STATIC_INIT;

static void restore_console(void)
{
	fflush(NULL);
	SetConsoleOutputCP(original_code_page);
}

static void prepare_console(void)
{
	original_code_page = GetConsoleOutputCP();
	if (original_code_page && SetConsoleOutputCP(CP_UTF8))
		atexit(restore_console);
	DWORD mode;
	HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
	if (GetConsoleMode(console, &mode))
		SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
	_setmode(_fileno(stdin), _O_BINARY);
	_setmode(_fileno(stdout), _O_BINARY);
	_setmode(_fileno(stderr), _O_BINARY);
}

void system_init(int *argument_count, char ***arguments)
{
	prepare_console();
	// Profilers often run as an administrator: no DLL is picked up from the working directory.
	SetDllDirectoryW(L"");
	int count, startup_info = 0;
	wchar_t **wide, **environment;
	if (__wgetmainargs(&count, &wide, &environment, 0, &startup_info) != 0)
		mem_exhausted();
	*argument_count = count;
	*arguments = NEW_ARRAY(char *, (size_t)count + 1);
	for (int i = 0; i < count; i++)
		(*arguments)[i] = text_from_wide(wide[i]);
}

static BOOL CALLBACK convert_environment(INIT_ONCE *once, void *parameter, void **result)
{
	VEC(char *) entries = {0};
	wchar_t *block = GetEnvironmentStringsW();
	for (const wchar_t *entry = block; entry && *entry; entry += wcslen(entry) + 1)
		vec_push(&entries, text_from_wide(entry));
	vec_push(&entries, NULL);
	FreeEnvironmentStringsW(block);
	*result = entries.items;
	return TRUE;
}

const char *const *system_environment(void)
{
	void *entries = NULL;
	InitOnceExecuteOnce(&environment_once, convert_environment, NULL, &entries);
	return entries;
}

const char *system_variable(const char *name)
{
	size_t length = strlen(name);
	for (const char *const *entry = system_environment(); *entry; entry++)
		if (_strnicmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return (*entry)[length + 1] ? *entry + length + 1 : NULL;
	return NULL;
}

char *system_executable_path(void)
{
	enum {
		LONGEST_PATH = 32768
	};
	AUTO_FREE wchar_t *wide = NEW_ARRAY(wchar_t, LONGEST_PATH);
	if (!GetModuleFileNameW(NULL, wide, LONGEST_PATH))
		return NULL;
	AUTO_FREE char *path = path_from_wide(wide);
	return path_resolve(path);
}

char *system_description(void)
{
	// GetVersionEx answers with the newest version that the program's manifest names.
	LONG(WINAPI * get_version)(OSVERSIONINFOW *) = (void *)win32_function(L"ntdll.dll", "RtlGetVersion");
	OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
	if (!get_version || get_version(&version) != 0)
		return NULL;
	SYSTEM_INFO machine;
	GetNativeSystemInfo(&machine);
	return text_format("Windows %lu.%lu.%lu %s", version.dwMajorVersion, version.dwMinorVersion,
	                   version.dwBuildNumber,
	                   machine.wProcessorArchitecture == PROCESSOR_ARCHITECTURE_ARM64 ? "arm64" : "x86_64");
}

bool system_random(void *bytes, size_t size)
{
	return size <= ULONG_MAX &&
	       BCryptGenRandom(NULL, bytes, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

unsigned system_terminal_width(FILE *stream)
{
	CONSOLE_SCREEN_BUFFER_INFO screen;
	if (!GetConsoleScreenBufferInfo((HANDLE)_get_osfhandle(_fileno(stream)), &screen))
		return 0;
	return (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
}

// Windows has no such limit on handles.
void system_trim_memory(void)
{
}

void system_allow_many_files(void)
{
}

static void CALLBACK do_nothing(ULONG_PTR unused)
{
}

void requests_wake(void)
{
	if (main_thread)
		QueueUserAPC(do_nothing, main_thread, 0);
}

// Runs on a thread of its own.
static BOOL WINAPI note_console_event(DWORD event)
{
	bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
	stop_signal = is_key ? SIGINT : SIGTERM;
	stop_count++;
	requests_wake();
	// Windows ends the process once this returns, or after a few seconds, which go to saving the profile.
	if (!is_key)
		Sleep(INFINITE);
	return TRUE;
}

bool system_is_short_of_files(void)
{
	return false;
}

void requests_catch(void)
{
	main_thread = OpenThread(THREAD_SET_CONTEXT, FALSE, GetCurrentThreadId());
	SetConsoleCtrlHandler(note_console_event, TRUE);
}

// Every process on the console gets its events.
struct requests requests_get(void)
{
	return (struct requests){.stop_count = stop_count, .stop_signal = stop_signal, .from_terminal = true};
}

// Windows sends no signal for them.
bool system_load_library(const char *path, pc_error *error)
{
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	return LoadLibraryW(wide) || fail(error, "%s", win32_message(GetLastError()).text);
}

void system_survive_failed_writes(void)
{
}
