// The program is created with its first thread suspended. Until it is released it sits in a job that
// ends it if this process dies.
#include "os/child.h"

#include "base/vec.h"
#include "os/system.h"
#include "os/windows/win32.h"
#include <signal.h>
#include <wchar.h>

// What child.handles[0] points to.
struct launch {
	HANDLE process, thread, job, end_watch;
};

static struct launch *launch_of(const struct child *child)
{
	return (struct launch *)child->handles[0];
}

static bool has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(text_file_name(path), '.');
	return dot && _stricmp(dot, extension) == 0;
}

static bool is_batch_file(const char *path)
{
	return has_extension(path, ".bat") || has_extension(path, ".cmd");
}

// By attributes, as the aliases of Store programs cannot be opened.
static bool is_file(const char *path)
{
	AUTO_FREE wchar_t *wide = wide_from_path(path);
	DWORD attributes = GetFileAttributesW(wide);
	return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static char *find_in(const char *folder, const char *name)
{
	static const char *const endings[] = {"", ".com", ".exe", ".bat", ".cmd"};
	AUTO_FREE char *stem = path_join(folder, name);
	// A file with no extension is most often the Unix twin of a .cmd file.
	for (size_t i = strchr(text_file_name(name), '.') ? 0 : 1; i < COUNT_OF(endings); i++) {
		char *path = text_format("%s%s", stem, endings[i]);
		if (is_file(path))
			return path;
		free(path);
	}
	return NULL;
}

char *child_find_program(const char *name, const char *search_path, int *exit_status, pc_error *error)
{
	bool is_bare = !strpbrk(name, "/\\:");
	// As cmd.exe does, the working directory comes first unless the environment forbids it.
	char *path = !is_bare || NeedCurrentDirectoryForExePathW(L"") ? find_in("", name) : NULL;
	if (!search_path)
		search_path = system_variable("PATH");
	for (const char *at = search_path; !path && is_bare && at && *at;) {
		SCOPED(buffer) folder = {0};
		for (bool quoted = false; *at && (quoted || *at != ';'); at++)
			if (*at == '"')
				quoted = !quoted;
			else
				buffer_add_char(&folder, *at);
		at += *at == ';';
		path = folder.size ? find_in(folder.data, name) : NULL;
	}
	if (path)
		return path;
	struct file_info info;
	*exit_status = file_info_get(name, &info) ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND;
	if (*exit_status == EXIT_CANNOT_RUN)
		error_set(error, "cannot run %s: it is not a program; name an .exe, .bat or .cmd file", name);
	else
		error_set(error, "cannot run %s: not found; check the spelling and PATH", name);
	return NULL;
}

// The inverse of the C runtime's parser: backslashes are special only before a quote.
static void add_argument(struct buffer *line, const char *argument, const char *needs_quotes)
{
	if (*argument && !strpbrk(argument, needs_quotes)) {
		buffer_add_text(line, argument);
		return;
	}
	buffer_add_char(line, '"');
	for (const char *at = argument;; at++) {
		size_t slashes = strspn(at, "\\");
		at += slashes;
		for (size_t count = !*at ? 2 * slashes : *at == '"' ? 2 * slashes + 1 : slashes; count; count--)
			buffer_add_char(line, '\\');
		if (!*at)
			break;
		buffer_add_char(line, *at);
	}
	buffer_add_char(line, '"');
}

static void spell_program_line(struct buffer *line, const char *const *arguments)
{
	for (size_t i = 0; arguments[i]; i++) {
		buffer_add_text(line, i ? " " : "");
		add_argument(line, arguments[i], " \t\n\v\"");
	}
}

// cmd.exe has rules of its own. Quotes tame most of its syntax, and what they cannot tame is refused.
static bool spell_batch_line(struct buffer *line, const char *script, const char *const *arguments,
                             pc_error *error)
{
	buffer_add_text(line, "cmd.exe /d /v:off /s /c \"");
	for (size_t i = 0; arguments[i]; i++) {
		const char *argument = i ? arguments[i] : script;
		if (strpbrk(argument, "\"%\r\n"))
			return fail(error, "cannot pass %s to a batch file unchanged; run it through cmd /c", argument);
		buffer_add_text(line, i ? " " : "");
		add_argument(line, argument, " \t&|<>()^,;=");
	}
	buffer_add_char(line, '"');
	return true;
}

static int compare_variables(const void *a, const void *b)
{
	const wchar_t *first = *(wchar_t *const *)a, *second = *(wchar_t *const *)b;
	return CompareStringOrdinal(first, (int)wcscspn(first, L"="), second, (int)wcscspn(second, L"="), TRUE) -
	       CSTR_EQUAL;
}

// Path and PATH are one variable here. A name may begin with an equals sign.
static bool is_set_again(const char *const *entry)
{
	size_t length = **entry ? strcspn(*entry + 1, "=") + 2 : 1;
	for (const char *const *later = entry + 1; *later; later++)
		if (_strnicmp(*entry, *later, length) == 0)
			return true;
	return false;
}

// Windows wants the entries sorted by name, each ending in a NUL, and an empty one last.
static void spell_environment(struct buffer *block, const char *const *environment)
{
	VEC(wchar_t *) entries = {0};
	for (; *environment; environment++)
		if (!is_set_again(environment))
			vec_push(&entries, wide_from_text(*environment));
	vec_sort(&entries, compare_variables);
	vec_each (entry, &entries) {
		buffer_add(block, *entry, (wcslen(*entry) + 1) * sizeof(wchar_t));
		free(*entry);
	}
	buffer_add(block, L"\0", sizeof L"\0");
	vec_deinit(&entries);
}

static wchar_t *command_interpreter(void)
{
	wchar_t *path = NEW_ARRAY(wchar_t, MAX_PATH + COUNT_OF(L"\\cmd.exe"));
	GetSystemDirectoryW(path, MAX_PATH);
	return wcscat(path, L"\\cmd.exe");
}

static void set_job_limits(HANDLE job, DWORD flags)
{
	JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = flags};
	SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

static void CALLBACK note_end(void *context, BOOLEAN timed_out)
{
	requests_wake();
}

bool child_create(struct child *child, const char *program, const char *const *arguments,
                  const char *const *environment, pc_error *error)
{
	SCOPED(buffer) line = {0};
	SCOPED(buffer) block = {0};
	AUTO_FREE wchar_t *file = wide_from_path(program);
	// The full path decides, as Windows drops dots and spaces from the end of a name.
	AUTO_FREE char *full_path = path_from_wide(file);
	if (is_batch_file(full_path)) {
		if (!spell_batch_line(&line, full_path, arguments, error))
			return false;
		free(file);
		file = command_interpreter();
	} else {
		spell_program_line(&line, arguments);
	}
	spell_environment(&block, environment);

	AUTO_FREE wchar_t *wide_line = wide_from_text(buffer_text(&line));
	STARTUPINFOW startup = {.cb = sizeof startup,
	                        .dwFlags = STARTF_USESTDHANDLES,
	                        .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
	                        .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
	                        .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
	PROCESS_INFORMATION created;
	// The program would inherit the search order that system_init chose.
	SetDllDirectoryW(NULL);
	BOOL started =
		CreateProcessW(file, wide_line, NULL, NULL, TRUE, CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT,
	                   block.data, NULL, &startup, &created);
	DWORD reason = GetLastError();
	SetDllDirectoryW(L"");
	if (!started && reason == ERROR_BAD_EXE_FORMAT)
		return fail(error, "cannot start %s: it is not a program for this system", program);
	if (!started)
		return fail(error, "cannot start %s: %s", program, win32_message(reason).text);

	struct launch *launch = NEW(struct launch);
	*launch = (struct launch){created.hProcess, created.hThread, CreateJobObjectW(NULL, NULL)};
	set_job_limits(launch->job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
	AssignProcessToJobObject(launch->job, launch->process);
	if (!RegisterWaitForSingleObject(&launch->end_watch, launch->process, note_end, NULL, INFINITE,
	                                 WT_EXECUTEONLYONCE))
		launch->end_watch = NULL; // its end is then noticed after a poll's timeout
	*child = (struct child){.pid = created.dwProcessId, .handles = {(intptr_t)launch}};
	return true;
}

void child_release(struct child *child)
{
	struct launch *launch = launch_of(child);
	set_job_limits(launch->job, JOB_OBJECT_LIMIT_BREAKAWAY_OK);
	ResumeThread(launch->thread);
}

static void launch_destroy(struct child *child)
{
	struct launch *launch = launch_of(child);
	if (!launch)
		return;
	if (launch->end_watch)
		UnregisterWaitEx(launch->end_watch, INVALID_HANDLE_VALUE);
	win32_close(&launch->job);
	win32_close(&launch->thread);
	win32_close(&launch->process);
	free(launch);
	child->handles[0] = 0;
}

void child_abandon(struct child *child)
{
	child_kill(child);
	launch_destroy(child);
	child->has_ended = true;
}

// CreateProcess has loaded it already.
bool child_has_started(const struct child *child)
{
	return true;
}

void child_follow_suspension(const struct child *child)
{
}

bool child_program_gains_rights(const char *program)
{
	return false;
}

bool child_has_ended(struct child *child)
{
	DWORD code;
	if (!child->has_ended && WaitForSingleObject(launch_of(child)->process, 0) == WAIT_OBJECT_0 &&
	    GetExitCodeProcess(launch_of(child)->process, &code)) {
		child->exit_status = (int)code;
		child->has_ended = true;
	}
	return child->has_ended;
}

bool child_finish(struct child *child, pc_error *error)
{
	launch_destroy(child);
	// The loader's NTSTATUS codes, with which a program ends before its first instruction.
	switch ((DWORD)child->exit_status) {
	case 0xc0000135:
		return fail(error, "a DLL that it needs was not found; put it beside the program or on PATH");
	case 0xc0000139:
	case 0xc000007b:
		return fail(error, "a DLL that it needs is of the wrong version or for another CPU; check PATH");
	default:
		return true;
	}
}

static void end_with(struct child *child, int signal_number)
{
	if (!child->has_ended)
		TerminateProcess(launch_of(child)->process, (UINT)(EXIT_SIGNAL_BASE + signal_number));
}

// Windows cannot ask one process of a console to end, so the request is an order.
void child_signal(struct child *child, int signal_number)
{
	end_with(child, signal_number ? signal_number : SIGTERM);
}

void child_kill(struct child *child)
{
	end_with(child, 9); // SIGKILL's number elsewhere
}
