// Calls lib/os as its first argument says, and prints what came of it.
#include "os/child.h"
#include "os/system.h"
#include "os/thread.h"
#include "os/windows/win32.h"

static int report(const pc_error *error)
{
	printf("%s\n", error->message);
	return 1;
}

static void print_name(void *context, const char *name)
{
	printf("%s\n", name);
}

static int echo(char **arguments)
{
	for (; *arguments; arguments++)
		printf("[%s]\n", *arguments);
	const char *variable = system_variable("probe_value");
	printf("%s\n", variable ? variable : "unset");
	return 7;
}

static int run(char **arguments)
{
	pc_error error;
	int status;
	struct child child;
	AUTO_FREE char *program = child_find_program(arguments[0], NULL, &status, &error);
	if (!program ||
	    !child_create(&child, program, (const char *const *)arguments, system_environment(), &error))
		return report(&error);
	requests_catch();
	printf("held\n");
	fflush(stdout);
	child_release(&child);
	while (!child_has_ended(&child))
		clock_sleep(3600 * NS_PER_SECOND); // only the child's end can cut this short
	return child_finish(&child, &error) ? child.exit_status : report(&error);
}

// Publishes one file and discards another, then lists the folder and reads the file back.
static int write_files(const char *path)
{
	pc_error error;
	AUTO_FREE char *folder = path_folder(path);
	SCOPED(new_file) kept = {0};
	SCOPED(new_file) discarded = {0};
	SCOPED(mapped_file) mapped = {0};
	if (!folder_create(folder, &error) || !new_file_init(&kept, path, NEW_FILE_PRIVATE, &error) ||
	    !new_file_write(&kept, "before ", 7, &error) || !new_file_publish(&kept, &error) ||
	    !new_file_write(&kept, "after", 5, &error) || !new_file_sync(&kept, &error) ||
	    !new_file_init(&discarded, path, 0, &error) || !new_file_write(&discarded, "no", 2, &error))
		return report(&error);
	new_file_deinit(&discarded);
	if (!folder_list(folder, print_name, NULL) || !mapped_file_init(&mapped, path, &error))
		return report(&error);
	printf("%.*s\n", (int)mapped.bytes.size, mapped.bytes.data);
	return 0;
}

// For a process that has a console to itself.
static int interrupt(void)
{
	SetConsoleCtrlHandler(NULL, FALSE); // its parent may have had Ctrl+C ignored
	requests_catch();
	if (!GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0))
		return 1;
	while (!requests_get().stop_count)
		clock_sleep(3600 * NS_PER_SECOND);
	return EXIT_SIGNAL_BASE + requests_get().stop_signal;
}

static int interrupt_in_new_console(void)
{
	AUTO_FREE char *path = system_executable_path();
	AUTO_FREE wchar_t *program = wide_from_path(path);
	wchar_t line[] = L"probe interrupt";
	PROCESS_INFORMATION created;
	DWORD status = 1;
	if (CreateProcessW(program, line, NULL, NULL, FALSE, CREATE_NO_WINDOW, NULL, NULL,
	                   &(STARTUPINFOW){sizeof(STARTUPINFOW)}, &created) &&
	    WaitForSingleObject(created.hProcess, INFINITE) == WAIT_OBJECT_0)
		GetExitCodeProcess(created.hProcess, &status);
	return (int)status;
}

static int print_image_path(const char *device_path)
{
	AUTO_FREE char *path = path_from_device_path(device_path);
	printf("%s\n", path ? path : "none");
	return 0;
}

int main(int count, char **arguments)
{
	system_init(&count, &arguments);
	const char *task = arguments[1];
	if (text_equal(task, "echo"))
		return echo(arguments + 2);
	if (text_equal(task, "run"))
		return run(arguments + 2);
	if (text_equal(task, "image"))
		return print_image_path(arguments[2]);
	if (text_equal(task, "write"))
		return write_files(arguments[2]);
	return text_equal(task, "interrupt") ? interrupt() : interrupt_in_new_console();
}
